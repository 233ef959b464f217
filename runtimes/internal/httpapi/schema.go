package httpapi

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Object is a JSON object that keeps its order, which is the order in which a model writes the
// properties of a schema.
type Object []Member

// A Member is a field of an [Object].
type Member struct {
	Name  string
	Value jsontext.Value
}

// Get returns the value of a field, or nil.
func (o Object) Get(name string) jsontext.Value {
	if i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name }); i >= 0 {
		return o[i].Value
	}
	return nil
}

// With returns a copy in which a field has the given value.
func (o Object) With(name string, value jsontext.Value) Object {
	o = slices.Clone(o)
	if i := slices.IndexFunc(o, func(m Member) bool { return m.Name == name }); i >= 0 {
		o[i].Value = value
		return o
	}
	return append(o, Member{name, value})
}

// Split returns the fields that have one of the names, and the rest.
func (o Object) Split(names ...string) (named, rest Object) {
	for _, m := range o {
		if slices.Contains(names, m.Name) {
			named = append(named, m)
		} else {
			rest = append(rest, m)
		}
	}
	return named, rest
}

// Without returns a copy that lacks the named fields.
func (o Object) Without(names ...string) Object {
	_, rest := o.Split(names...)
	return rest
}

// Over returns o with those fields of base that it lacks.
func (o Object) Over(base Object) Object {
	has := make(map[string]bool, len(o))
	for _, m := range o {
		has[m.Name] = true
	}
	return slices.Concat(o, slices.DeleteFunc(slices.Clone(base), func(m Member) bool { return has[m.Name] }))
}

// Telling returns a schema whose description ends with keywords that it cannot have itself.
func (o Object) Telling(keywords Object) Object {
	if len(keywords) == 0 {
		return o
	}
	description := decoded[string](o.Get("description")) + "\nMust also fit " + string(keywords.JSON())
	return o.With("description", AppendString(nil, "", strings.TrimPrefix(description, "\n")))
}

// DescribesObject reports whether o is the schema of an object.
func (o Object) DescribesObject() bool {
	return o.Get("properties") != nil || bytes.Contains(o.Get("type"), []byte(`"object"`))
}

// UnmarshalJSONFrom reads an object, and nothing else.
func (o *Object) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return errors.Join(errors.New("not an object"), err)
	}
	for dec.PeekKind() != '}' {
		var m Member
		if err := errors.Join(json.UnmarshalDecode(dec, &m.Name), json.UnmarshalDecode(dec, &m.Value)); err != nil {
			return err
		}
		*o = append(*o, m)
	}
	_, err := dec.ReadToken()
	return err
}

// JSON returns the object as text.
func (o Object) JSON() jsontext.Value {
	b := []byte{'{'}
	for _, m := range o {
		b = append(append(append(AppendString(b, "", m.Name), ':'), m.Value...), ',')
	}
	return append(bytes.TrimSuffix(b, []byte(",")), '}')
}

// AppendString appends prefix as it is, and then text as a JSON string.
func AppendString(b []byte, prefix, text string) []byte {
	b, _ = jsontext.AppendQuote(append(b, prefix...), text) // the error says that it mended invalid UTF-8
	return b
}

// EditSchema returns a schema with edit applied to each of its parts, from the inside out.
func EditSchema(schema jsontext.Value, edit func(Object) Object) jsontext.Value {
	var list []jsontext.Value
	if schema.Kind() == '[' && json.Unmarshal(schema, &list) == nil {
		parts := make([][]byte, len(list))
		for i, part := range list {
			parts[i] = EditSchema(part, edit)
		}
		return slices.Concat([]byte("["), bytes.Join(parts, []byte(",")), []byte("]"))
	}
	var object Object
	if json.Unmarshal(schema, &object) != nil {
		return schema // true or false
	}
	for i, m := range object {
		var named Object
		switch m.Name {
		case "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf":
			object[i].Value = EditSchema(m.Value, edit)
		case "properties", "$defs", "definitions":
			if json.Unmarshal(m.Value, &named) == nil {
				for j := range named {
					named[j].Value = EditSchema(named[j].Value, edit)
				}
				object[i].Value = named.JSON()
			}
		}
	}
	return edit(object).JSON()
}

// An OutputFormat is an output schema as OpenAI's APIs take it.
type OutputFormat struct {
	Name   string         `json:"name"`
	Schema jsontext.Value `json:"schema"`
	Strict bool           `json:"strict"`
}

// strictKeywords are those that OpenAI can enforce.
var strictKeywords = []string{
	"type", "properties", "required", "additionalProperties", "items", "enum", "const", "anyOf", "$ref", "$defs",
	"definitions", "$schema", "title", "description", "pattern", "minimum", "maximum", "exclusiveMinimum",
	"exclusiveMaximum", "multipleOf", "minItems", "maxItems",
}

// NewOutputFormat asks for the schema to be enforced if it is of the narrow kind that can be: OpenAI
// refuses a strict request with any other.
func NewOutputFormat(schema jsontext.Value) OutputFormat {
	strict, rootIsObject := true, false
	EditSchema(schema, func(o Object) Object {
		unknown := slices.ContainsFunc(o, func(m Member) bool { return !slices.Contains(strictKeywords, m.Name) })
		typed := o.Get("type") != nil || o.Get("anyOf") != nil || o.Get("$ref") != nil
		rootIsObject = o.DescribesObject() // the root comes last
		strict = strict && typed && !unknown && (!rootIsObject || closed(o))
		return o
	})
	return OutputFormat{Name: "output", Schema: schema, Strict: strict && rootIsObject}
}

// closed reports whether an object's schema requires all of its properties, and allows no other.
func closed(o Object) bool {
	var properties Object
	var required []string
	return string(o.Get("additionalProperties")) == "false" &&
		json.Unmarshal(o.Get("properties"), &properties) == nil && json.Unmarshal(o.Get("required"), &required) == nil &&
		!slices.ContainsFunc(properties, func(m Member) bool { return !slices.Contains(required, m.Name) })
}
