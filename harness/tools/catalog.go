package tools

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/flowfleet/flowfleet/flow"
)

// A Catalog is every tool that a worker has. It never changes, so it is safe for concurrent use.
type Catalog struct{ entries entries }

type entry struct {
	Tool
	schema *jsonschema.Resolved
}

// entries are sorted by name. Every worker then offers tools in the same order, and a provider's
// prompt cache outlives a takeover.
type entries []*entry

// NewCatalog checks the tools and compiles their schemas.
func NewCatalog(tools ...Tool) (*Catalog, error) {
	all := make(entries, 0, len(tools))
	for _, tool := range tools {
		e, err := newEntry(tool)
		if err != nil {
			return nil, fmt.Errorf("tool %q: %w", tool.Name, err)
		}
		i, taken := all.find(tool.Name)
		if taken {
			return nil, fmt.Errorf("two tools are named %q", tool.Name)
		}
		all = slices.Insert(all, i, e)
	}
	return &Catalog{all}, nil
}

func newEntry(tool Tool) (*entry, error) {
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
	schema, err := compileSchema(tool.InputSchema)
	if err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	return &entry{tool, schema}, nil
}

// Select returns the tools that match a pattern in allow and none in deny. In a pattern, * matches
// any text. Allowing a tool by its full name is an error if the catalog lacks it.
func (c *Catalog) Select(allow, deny []string) (*Set, error) {
	for _, pattern := range allow {
		if _, ok := c.entries.find(pattern); !ok && !strings.Contains(pattern, "*") {
			return nil, fmt.Errorf("this worker has no tool named %q; it has %s", pattern, c.entries.names())
		}
	}
	set := new(Set)
	for _, e := range c.entries {
		fits := func(pattern string) bool { return match(pattern, e.Name) }
		if slices.ContainsFunc(allow, fits) && !slices.ContainsFunc(deny, fits) {
			set.entries = append(set.entries, e)
		}
	}
	return set, nil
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

func (es entries) names() string {
	if len(es) == 0 {
		return "none"
	}
	names := make([]string, len(es))
	for i, e := range es {
		names[i] = e.Name
	}
	return strings.Join(names, ", ")
}
