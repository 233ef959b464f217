package httpapi

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	// geminiKeywords are those of its subset of OpenAPI that hold no schema, and may have any value.
	geminiKeywords = []string{
		"title", "description", "default", "nullable", "pattern", "minimum", "maximum",
		"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
	}
	// untold are not worth the tokens that it would take to tell the model of them.
	untold = []string{"$schema", "$id", "$comment", "$defs", "definitions"}
)

// forGemini rewrites a schema in Gemini's subset. open holds the references that are being written
// out, at which a recursive schema is cut off.
func (d *document) forGemini(schema jsontext.Value, open []string) jsontext.Value {
	o := object(schema)
	for ref := o.Get("$ref"); ref != nil; ref = o.Get("$ref") {
		target := d.follow(ref)
		if o = o.Without("$ref"); slices.Contains(open, string(ref)) || len(open) > maxOpenReferences {
			target, _ = target.Split("type")
		}
		o, open = o.Over(target), append(slices.Clip(open), string(ref))
	}
	o = withOneType(withItems(o))
	var kept, told Object
	for _, m := range o {
		if value := d.geminiValue(o, m, open); value != nil {
			kept = append(kept, Member{m.Name, value})
		} else if !slices.Contains(untold, m.Name) && (m.Name != "additionalProperties" || m.Value.Kind() == '{') {
			told = append(told, m)
		}
	}
	return kept.Telling(told).JSON()
}

const maxOpenReferences = 16

// geminiValue returns the value that a keyword of o may have, or nil if Gemini does not take it.
func (d *document) geminiValue(o Object, m Member, open []string) jsontext.Value {
	switch m.Name {
	case "type":
		return m.Value
	case "items":
		return d.forGemini(m.Value, open)
	case "properties":
		properties := object(m.Value)
		for i := range properties {
			properties[i].Value = d.forGemini(properties[i].Value, open)
		}
		return properties.JSON()
	case "anyOf":
		parts := decoded[[]jsontext.Value](m.Value)
		for i := range parts {
			parts[i] = d.forGemini(parts[i], open)
		}
		return encoded(parts)
	case "required":
		properties := members(o.Get("properties"))
		return encoded(slices.DeleteFunc(decoded[[]string](m.Value), func(name string) bool { return properties[name] == nil }))
	case "enum":
		if !slices.ContainsFunc(decoded[[]jsontext.Value](m.Value), func(v jsontext.Value) bool { return v.Kind() != '"' }) {
			return m.Value
		}
	case "format":
		if decoded[string](m.Value) == "date-time" {
			return m.Value
		}
	}
	if slices.Contains(geminiKeywords, m.Name) {
		return m.Value
	}
	return nil
}

// withOneType says oneOf, const and a list of types in other words.
func withOneType(o Object) Object {
	if parts := o.Get("oneOf"); parts != nil && o.Get("anyOf") == nil {
		o = o.Without("oneOf").With("anyOf", parts)
	}
	if value := o.Get("const"); value.Kind() == '"' {
		o = o.Without("const").With("enum", encoded([]jsontext.Value{value})).With("type", jsontext.Value(`"string"`))
	}
	types := decoded[[]jsontext.Value](o.Get("type"))
	if i := slices.IndexFunc(types, func(t jsontext.Value) bool { return string(t) == `"null"` }); i >= 0 && len(types) > 1 {
		o, types = o.With("nullable", jsontext.Value("true")), slices.Delete(types, i, i+1)
	}
	if len(types) == 1 {
		return o.With("type", types[0])
	} else if len(types) > 1 {
		told, rest := o.Split("type", "items", "properties", "required")
		return rest.Telling(told)
	}
	return o
}
