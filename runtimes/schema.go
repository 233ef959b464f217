package runtimes

import (
	"cmp"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

var schemaTypes = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

// ValidateJSON reports why value is not JSON that fits the schema. The error may quote the value.
func ValidateJSON(schema, value jsontext.Value) error {
	resolved, err := CompileSchema(schema)
	if err != nil {
		return err
	}
	var decoded any
	if err := json.Unmarshal(value, &decoded); err != nil {
		return fmt.Errorf("not JSON: %w", innermost(err))
	}
	return resolved.Validate(decoded)
}

// innermost drops the layers of an error that speak of Go types and offsets.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// CompileSchema prepares a JSON Schema for validation, or says why it cannot be used. It follows no
// reference that leads outside the schema.
func CompileSchema(text jsontext.Value) (*jsonschema.Resolved, error) {
	var root jsonschema.Schema
	if err := json.Unmarshal(text, &root); err != nil {
		if mismatch, ok := errors.AsType[*jsonv1.UnmarshalTypeError](err); ok { // Its text is about Go types.
			keyword := cmp.Or(mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:], "a schema")
			err = fmt.Errorf("found a JSON %s where %s takes something else", mismatch.Value, keyword)
		}
		return nil, fmt.Errorf("not a JSON Schema: %w", innermost(err))
	}
	resolved, err := root.Resolve(nil)
	if err != nil {
		return nil, err
	}
	// Validate is the only place where the library checks the draft, so ask it about a schema
	// that can fail in no other way.
	draft, err := (&jsonschema.Schema{Schema: root.Schema}).Resolve(nil)
	if err != nil {
		return nil, err
	}
	if err := draft.Validate(nil); err != nil {
		return nil, err
	}
	index := schemaIndex{}
	index.add("#", &root)
	return resolved, index.check()
}

// A schemaIndex holds the parts of a schema under the references that name them, to find two
// mistakes that the library lets through: a misspelt type, with which every value would be refused,
// and a loop of references, with which the first would overflow the stack.
type schemaIndex map[string]schemaPart

type schemaPart struct {
	types []string
	// sameValue are the parts that go on to judge the value that this part judges.
	sameValue []string
}

func (x schemaIndex) add(ref string, s *jsonschema.Schema) {
	part := schemaPart{types: s.Types}
	if s.Type != "" {
		part.types = []string{s.Type}
	}
	if s.Ref != "" {
		part.sameValue = []string{s.Ref}
	}
	for step, sub := range subschemas(s) {
		x.add(ref+"/"+step, sub)
		switch keyword, _, _ := strings.Cut(step, "/"); keyword {
		case "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas":
			part.sameValue = append(part.sameValue, ref+"/"+step)
		}
	}
	x[ref] = part
}

func (x schemaIndex) check() error {
	finished := map[string]bool{} // False while the part is being visited.
	var visit func(ref string) error
	visit = func(ref string) error {
		if done, seen := finished[ref]; done {
			return nil
		} else if seen {
			return fmt.Errorf("%s: refers to itself without end", ref)
		}
		finished[ref] = false
		for _, name := range x[ref].types {
			if !slices.Contains(schemaTypes, name) {
				return fmt.Errorf("%s: unknown type %q; the types are %s", ref, name, strings.Join(schemaTypes, ", "))
			}
		}
		for _, next := range x[ref].sameValue {
			if err := visit(next); err != nil {
				return err
			}
		}
		finished[ref] = true
		return nil
	}
	for _, ref := range slices.Sorted(maps.Keys(x)) {
		if err := visit(ref); err != nil {
			return err
		}
	}
	return nil
}

// subschemas returns the schemas directly inside s, by the JSON Pointer that leads to each.
func subschemas(s *jsonschema.Schema) map[string]*jsonschema.Schema {
	subs := map[string]*jsonschema.Schema{
		"not": s.Not, "if": s.If, "then": s.Then, "else": s.Else,
		"items": s.Items, "additionalItems": s.AdditionalItems, "unevaluatedItems": s.UnevaluatedItems,
		"contains": s.Contains, "propertyNames": s.PropertyNames,
		"additionalProperties": s.AdditionalProperties, "unevaluatedProperties": s.UnevaluatedProperties,
	}
	for keyword, list := range map[string][]*jsonschema.Schema{
		"allOf": s.AllOf, "anyOf": s.AnyOf, "oneOf": s.OneOf, "prefixItems": s.PrefixItems, "items": s.ItemsArray,
	} {
		for i, sub := range list {
			subs[keyword+"/"+strconv.Itoa(i)] = sub
		}
	}
	for keyword, named := range map[string]map[string]*jsonschema.Schema{
		"properties": s.Properties, "patternProperties": s.PatternProperties,
		"$defs": s.Defs, "definitions": s.Definitions, "dependentSchemas": s.DependentSchemas,
	} {
		for name, sub := range named {
			subs[string(jsontext.Pointer(keyword).AppendToken(name))] = sub
		}
	}
	maps.DeleteFunc(subs, func(_ string, sub *jsonschema.Schema) bool { return sub == nil })
	return subs
}
