package codex

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/flowfleet/flowfleet/runtimes"
)

// checkStrict refuses what the provider would: Codex always sends a schema in strict mode.
func checkStrict(s *jsonschema.Schema, at jsontext.Pointer) error {
	if problem := notStrict(s); problem != "" {
		return runtimes.Failf(runtimes.InvalidRequest, "Codex takes only strict schemas: the one at %.200q %s", "#"+at, problem)
	}
	inside := map[jsontext.Pointer]*jsonschema.Schema{}
	if s.Items != nil {
		inside[at.AppendToken("items")] = s.Items
	}
	for keyword, named := range map[string]map[string]*jsonschema.Schema{"properties": s.Properties, "$defs": s.Defs, "definitions": s.Definitions} {
		for name, sub := range named {
			inside[at.AppendToken(keyword).AppendToken(name)] = sub
		}
	}
	for keyword, branches := range map[string][]*jsonschema.Schema{"anyOf": s.AnyOf, "oneOf": s.OneOf, "allOf": s.AllOf} {
		for i, sub := range branches {
			inside[at.AppendToken(keyword).AppendToken(strconv.Itoa(i))] = sub
		}
	}
	for _, pointer := range slices.Sorted(maps.Keys(inside)) {
		if err := checkStrict(inside[pointer], pointer); err != nil {
			return err
		}
	}
	return nil
}

// notStrict says what is wrong with s itself, or nothing.
func notStrict(s *jsonschema.Schema) string {
	if s == nil || isEmpty(s) {
		return "is empty"
	}
	is := func(kind string) bool { return s.Type == kind || slices.Contains(s.Types, kind) }
	object := is("object") || s.Properties != nil
	switch {
	case slices.ContainsFunc([][]*jsonschema.Schema{s.AnyOf, s.OneOf, s.AllOf}, func(l []*jsonschema.Schema) bool { return l != nil && len(l) == 0 }):
		return "has an empty list of branches"
	case is("array") && s.Items == nil:
		return "needs items"
	case object && s.Properties == nil:
		return "needs properties"
	case object && !isFalse(s.AdditionalProperties):
		return "needs additionalProperties: false"
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if !slices.Contains(s.Required, name) {
			return fmt.Sprintf("must list %.64q as required; let its type include null if it may be absent", name)
		}
	}
	return ""
}

func isEmpty(s *jsonschema.Schema) bool { return reflect.ValueOf(*s).IsZero() }

// isFalse knows the form in which the library holds the schema false.
func isFalse(s *jsonschema.Schema) bool { return s != nil && s.Not != nil && isEmpty(s.Not) }
