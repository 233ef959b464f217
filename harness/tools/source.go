package tools

import (
	"context"
	"log/slog"
	"slices"
	"strings"
)

// A Source has tools that may change, or fail, while the worker runs, as an MCP server's do. It is
// safe for concurrent use, and comparable.
type Source interface {
	// Prefix begins the name of each of its tools.
	Prefix() string
	// LogTo says where to report trouble. It is called before any Refresh, if at all.
	LogTo(log *slog.Logger)
	// Refresh starts the source if need be, and waits a bounded time for its listing to be up to date.
	Refresh(ctx context.Context)
	// Listing returns at once, and returns the same listing until there is a new one.
	Listing() *Listing
	// Close ends the source for good.
	Close()
}

// owner returns the source for which a name is kept, whether or not it has such a tool now, or nil.
// Of the sources git_ and git_hub_, the name git_hub_search belongs to the second.
func (c *Catalog) owner(name string) (owner Source) {
	for _, source := range c.sources {
		if strings.HasPrefix(name, source.Prefix()) && (owner == nil || len(source.Prefix()) > len(owner.Prefix())) {
			owner = source
		}
	}
	return owner
}

// mayUse reports whether a selection could admit one of a source's tools, without asking the source.
func (c *Catalog) mayUse(source Source, sel Selection) bool {
	prefix := source.Prefix()
	allowsSome := func(pattern string) bool {
		start, _, wild := strings.Cut(pattern, "*")
		if wild {
			return strings.HasPrefix(prefix, start) || c.owner(start) == source
		}
		return c.owner(pattern) == source && !c.entries.has(pattern) && !matchAny(sel.Deny, pattern)
	}
	deniesAll := func(pattern string) bool { return strings.HasSuffix(pattern, "*") && match(pattern, prefix) }
	return slices.ContainsFunc(sel.Allow, allowsSome) && !slices.ContainsFunc(sel.Deny, deniesAll)
}
