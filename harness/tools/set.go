package tools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// maxReasonBytes bounds the part of an error that may quote text of any length.
const maxReasonBytes = 1 << 10

// A Set is the tools that one run may use. It is safe for concurrent use. The zero Set has none.
type Set struct{ entries entries }

// Specs returns what the model is told about the tools, in order of name.
func (s *Set) Specs() []runtimes.Tool {
	if len(s.entries) == 0 {
		return nil
	}
	specs := make([]runtimes.Tool, len(s.entries))
	for i, e := range s.entries {
		specs[i] = runtimes.Tool{Name: e.Name, Description: e.Description, InputSchema: e.InputSchema}
	}
	return specs
}

// Prepare checks a call as the model wrote it, and returns the tool with the arguments to give it.
// Nothing runs. The tool belongs to the catalog and must not be changed.
func (s *Set) Prepare(name, args string) (*Tool, jsontext.Value, error) {
	i, ok := s.entries.find(name)
	if !ok {
		return nil, nil, fmt.Errorf("there is no tool named %q; the tools you may call: %s",
			abridge(name, flow.MaxNameBytes), s.entries.names())
	}
	e := s.entries[i]

	// Models write both of these for "no arguments".
	if args = strings.TrimSpace(args); args == "" || args == "null" {
		args = "{}"
	}
	value := jsontext.Value(args)
	var instance any
	if err := json.Unmarshal(value, &instance); err != nil {
		return nil, nil, fmt.Errorf("the arguments for %s are not valid JSON (%s); call it again with one JSON object",
			name, reason(err))
	}
	if err := e.schema.Validate(instance); err != nil {
		return nil, nil, fmt.Errorf("the arguments for %s do not fit its schema (%s); correct them and call it again",
			name, reason(err))
	}
	return &e.Tool, value, nil
}

var libraryWords = strings.NewReplacer("jsontext: ", "", "validating root: ", "", "validating /", "/", "\n", " ")

// reason returns a library's error as one short line.
func reason(err error) string { return abridge(libraryWords.Replace(err.Error()), maxReasonBytes) }

// With returns a set that has more tools. Each replaces any of the same name.
func (s *Set) With(extra ...Tool) (*Set, error) {
	all := slices.Clone(s.entries)
	for _, tool := range extra {
		e, err := newEntry(tool)
		if err != nil {
			return nil, fmt.Errorf("tool %q: %w", tool.Name, err)
		}
		if i, taken := all.find(tool.Name); taken {
			all[i] = e
		} else {
			all = slices.Insert(all, i, e)
		}
	}
	return &Set{all}, nil
}
