package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Catalog is every tool that a worker has: its own, and those of its sources. It is safe for
// concurrent use.
type Catalog struct {
	entries entries
	sources []Source
}

type entry struct {
	Tool
	// plain is the second of the tool's [Names].
	plain  string
	schema *jsonschema.Resolved
}

// entries are sorted by name. Every worker then offers tools in the same order, and a provider's
// prompt cache outlives a takeover.
type entries []*entry

// NewCatalog checks the tools and compiles their schemas.
func NewCatalog(tools ...Tool) (*Catalog, error) {
	all, err := newEntries(tools)
	if err != nil {
		return nil, err
	}
	return &Catalog{entries: all}, nil
}

// WithSources returns a catalog that also has the tools of the sources. It starts none of them.
func (c *Catalog) WithSources(sources ...Source) *Catalog {
	return &Catalog{c.entries, slices.Concat(c.sources, sources)}
}

// Select is [Catalog.Open] for a catalog with no sources.
func (c *Catalog) Select(allow, deny []string) (*Set, error) {
	return c.Open(context.Background(), Selection{Allow: allow, Deny: deny})
}

// A Selection is the tools that match a pattern in Allow and none in Deny. In a pattern, * matches
// any text.
type Selection struct {
	Allow, Deny []string
	// Guests are a tenant's own tools. None gets a name that the catalog has, or keeps for a source.
	Guests *Listing
}

// Open returns the selected tools, having refreshed the sources that may have some. A source that
// is down costs only its own tools. Allowing a tool by its full name is an error if there is
// known to be no such tool.
func (c *Catalog) Open(ctx context.Context, sel Selection) (*Set, error) {
	set := &Set{catalog: c, selection: sel}
	var refreshing sync.WaitGroup
	for _, source := range c.sources {
		if c.mayUse(source, sel) {
			set.sources = append(set.sources, source)
			refreshing.Go(func() { source.Refresh(ctx) })
		}
	}
	refreshing.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for _, name := range sel.Allow {
		if !strings.Contains(name, "*") && !set.exists(name) && !matchAny(sel.Deny, name) && set.outage(name) == nil {
			return nil, fmt.Errorf("this worker has no tool named %q%s", name, suggest(name, set.known()))
		}
	}
	return set, nil
}

// Admits reports whether the selection would have a tool of this name.
func (sel *Selection) Admits(name string) bool {
	return sel.admits(&entry{Tool: Tool{Name: name}, plain: name})
}

func (sel *Selection) admits(e *entry) bool {
	fits := func(patterns []string) bool {
		return matchAny(patterns, e.Name) || e.plain != e.Name && matchAny(patterns, e.plain)
	}
	return fits(sel.Allow) && !fits(sel.Deny)
}

func newEntry(tool Tool, compile schemaCompiler) (*entry, error) {
	if err := flow.CheckName(tool.Name); err != nil {
		return nil, fmt.Errorf("its name %w", err)
	}
	switch {
	case tool.err != nil:
		return nil, tool.err
	case tool.Run == nil:
		return nil, errors.New("has no Run function")
	case tool.Timeout < 0:
		return nil, errors.New("has a negative timeout")
	}
	if len(tool.InputSchema) == 0 {
		tool.InputSchema = jsontext.Value(anyObject)
	}
	schema, err := compile.forTool(tool.InputSchema)
	if err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	return &entry{tool, tool.Name, schema}, nil
}

func matchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, name) })
}

// match reports whether name fits pattern, in which only * is special.
func match(pattern, name string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, prefix)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		part, rest, wild := strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
		pattern = rest
	}
}

func (es entries) find(name string) (int, bool) {
	return slices.BinarySearchFunc(es, name, func(e *entry, name string) int { return strings.Compare(e.Name, name) })
}

func (es entries) has(name string) bool {
	_, ok := es.find(name)
	return ok
}

// insert adds e in its place, unless its name is taken.
func (es entries) insert(e *entry) (_ entries, added bool) {
	i, taken := es.find(e.Name)
	if taken {
		return es, false
	}
	return slices.Insert(es, i, e), true
}

func newEntries(tools []Tool) (es entries, _ error) {
	for _, tool := range tools {
		e, err := newEntry(tool, runtimes.CompileSchema)
		if err != nil {
			return nil, fmt.Errorf("tool %q: %w", tool.Name, err)
		}
		var added bool
		if es, added = es.insert(e); !added {
			return nil, fmt.Errorf("two tools are named %q", tool.Name)
		}
	}
	return es, nil
}
