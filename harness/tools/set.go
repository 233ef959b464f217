package tools

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// maxReasonBytes bounds the part of an error that may quote text of any length.
const maxReasonBytes = 1 << 10

// A Set is the tools that one run may use. It follows changes in its sources, and is safe for
// concurrent use. The zero Set has no tools.
type Set struct {
	catalog   *Catalog
	selection Selection
	// sources are those of the catalog that the selection may use.
	sources []Source
	extra   entries

	mu sync.Mutex
	// listings are those of sources from which entries was made.
	listings []*Listing
	entries  entries
}

// With returns a set that also has the harness's own tools, whatever the selection says. They take
// the place of any others with their names.
func (s *Set) With(extra ...Tool) (*Set, error) {
	all, err := newEntries(extra)
	if err != nil {
		return nil, err
	}
	for _, e := range s.extra {
		all, _ = all.insert(e)
	}
	return &Set{catalog: s.catalog, selection: s.selection, sources: s.sources, extra: all}, nil
}

// Specs returns what the model is told about the tools, in order of name.
func (s *Set) Specs() []runtimes.Tool {
	offered := s.offered()
	if len(offered) == 0 {
		return nil
	}
	specs := make([]runtimes.Tool, len(offered))
	for i, e := range offered {
		specs[i] = runtimes.Tool{Name: e.Name, Description: e.Description, InputSchema: e.InputSchema}
	}
	return specs
}

// Prepare checks a call as the model wrote it, and returns the tool with the arguments to give it.
// The tool's name may differ from the one given, if that was a slip. Nothing runs. The tool is
// shared, and must not be changed.
func (s *Set) Prepare(name, args string) (*Tool, jsontext.Value, error) {
	e, err := s.resolve(name)
	if err != nil {
		return nil, nil, err
	}

	// Models write both of these for "no arguments".
	if args = strings.TrimSpace(args); args == "" || args == "null" {
		args = "{}"
	}
	value := jsontext.Value(args)
	instance, err := runtimes.DecodeJSON(value)
	if err != nil {
		return nil, nil, fmt.Errorf("the arguments for %s are not valid JSON (%s); call it again with one JSON object",
			e.Name, reason(err))
	}
	if err = e.schema.Validate(instance); err == nil && value.Kind() != '{' {
		err = errors.New("they are not an object")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the arguments for %s do not fit its schema (%s); correct them and call it again",
			e.Name, reason(err))
	}
	return &e.Tool, value, nil
}

// offered returns the tools that the run may use now.
func (s *Set) offered() entries {
	s.mu.Lock()
	defer s.mu.Unlock()
	unchanged := func(source Source, was *Listing) bool { return source.Listing() == was }
	if s.listings != nil && slices.EqualFunc(s.sources, s.listings, unchanged) {
		return s.entries
	}
	s.listings = make([]*Listing, len(s.sources))
	for i, source := range s.sources {
		s.listings[i] = source.Listing()
	}
	s.entries = slices.Clone(s.extra)
	for e := range s.candidates {
		if s.selection.admits(e) {
			s.entries, _ = s.entries.insert(e)
		}
	}
	return s.entries
}

// candidates yields the tools that have a right to their names, selected or not.
func (s *Set) candidates(yield func(*entry) bool) {
	if s.catalog == nil {
		return
	}
	for _, e := range s.catalog.entries {
		if !yield(e) {
			return
		}
	}
	rightful := func(listing *Listing, owner Source) bool {
		for _, e := range listing.entries {
			if s.catalog.owner(e.plain) == owner && !s.catalog.entries.has(e.Name) && !yield(e) {
				return false
			}
		}
		return true
	}
	for _, source := range s.sources {
		if !rightful(source.Listing(), source) {
			return
		}
	}
	if guests := s.selection.Guests; guests != nil {
		rightful(guests, nil)
	}
}

// known returns the set's own tools and the candidates, in no order.
func (s *Set) known() entries {
	return slices.AppendSeq(slices.Clone(s.extra), s.candidates)
}

func (s *Set) exists(name string) bool {
	for e := range s.candidates {
		if e.Name == name || e.plain == name {
			return true
		}
	}
	return false
}

// outage returns why a tool that the selection allows cannot be had now, or nil if none is known.
func (s *Set) outage(name string) error {
	if s.catalog == nil || !matchAny(s.selection.Allow, name) || matchAny(s.selection.Deny, name) {
		return nil
	}
	listing := s.selection.Guests
	if owner := s.catalog.owner(name); owner != nil {
		listing = owner.Listing()
	}
	switch {
	case listing == nil:
		return nil
	case listing.Err != nil:
		return fmt.Errorf("%s is unavailable, as its server is: %s", name, reason(listing.Err))
	case listing.SetAside[name] != nil:
		return fmt.Errorf("%s is unavailable: %w", name, listing.SetAside[name])
	}
	return nil
}

var libraryWords = strings.NewReplacer("jsontext: ", "", "validating root: ", "", "validating /", "/", "\n", " ")

// reason returns a library's error as one short line.
func reason(err error) string { return abridge(libraryWords.Replace(err.Error()), maxReasonBytes) }
