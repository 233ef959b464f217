package httpapi

import (
	"bytes"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/memo"
)

// InputSchema returns a tool's schema in a form that the model's maker accepts, since one that it
// refuses fails the whole request. What has to be taken out is told to the model in a description.
// The result may admit more than the original, against which the caller checks each call.
func InputSchema(t *runtimes.Tool, rules SchemaRules) jsontext.Value {
	if len(t.InputSchema) == 0 {
		return jsontext.Value(`{"type":"object","properties":{}}`)
	}
	return adapted[rules].Get(t.InputSchema)
}

// SchemaRules are what one maker of models demands of a tool's schema.
type SchemaRules uint8

// The sets of rules.
const (
	// CommonRules are that the root is a plain object with properties, and each array has one schema for its items.
	CommonRules SchemaRules = iota
	// AnthropicRules also restrict the names of arguments.
	AnthropicRules
	// GeminiRules also allow only a few keywords, and no references.
	GeminiRules
)

// RulesFor goes by the model's name, as a router passes a schema on to the model's maker.
func RulesFor(model string) SchemaRules {
	switch {
	case strings.Contains(model, "claude"):
		return AnthropicRules
	case strings.Contains(model, "gemini"):
		return GeminiRules
	}
	return CommonRules
}

var adapted = [...]*memo.Table[jsontext.Value]{CommonRules.table(), AnthropicRules.table(), GeminiRules.table()}

func (rules SchemaRules) table() *memo.Table[jsontext.Value] {
	return &memo.Table[jsontext.Value]{Limit: 16 << 20, Make: func(text []byte) (jsontext.Value, int) {
		schema := rules.adapt(text)
		return schema, len(schema)
	}}
}

func (rules SchemaRules) adapt(schema jsontext.Value) jsontext.Value {
	if _, err := runtimes.DecodeJSON(schema); err != nil || len(schema) > runtimes.MaxSchemaBytes {
		return schema.Clone() // Only a caller's own tool can have one like this. The provider may judge it.
	}
	doc := &document{root: schema, budget: 4*len(schema) + 16<<10}
	root := doc.plainRoot(object(schema))
	switch rules {
	case AnthropicRules:
		root = withPlainNames(root)
	case GeminiRules:
		return doc.forGemini(root.JSON(), nil)
	default:
	}
	return EditSchema(root.JSON(), withItems)
}

// A document is a schema whose references are being followed.
type document struct {
	root jsontext.Value
	// objects holds those that a reference has led through, by their pointers.
	objects map[jsontext.Pointer]map[string]jsontext.Value
	// budget is how many more bytes references may bring in.
	budget int
}

// follow returns what a $ref points to, or nil.
func (d *document) follow(ref jsontext.Value) Object {
	uri, err := url.Parse(decoded[string](ref))
	if ref == nil || err != nil || uri.Path != "" || uri.Opaque != "" || !jsontext.Pointer(uri.Fragment).IsValid() {
		return nil
	}
	if d.objects == nil {
		d.objects = map[jsontext.Pointer]map[string]jsontext.Value{}
	}
	target, at := d.root, jsontext.Pointer("")
	for token := range jsontext.Pointer(uri.Fragment).Tokens() {
		if target == nil {
			return nil
		}
		if _, ok := d.objects[at]; !ok {
			d.objects[at] = members(target)
		}
		target, at = d.objects[at][token], at.AppendToken(token)
	}
	if d.budget -= len(target); d.budget < 0 {
		return nil
	}
	return object(target)
}

// notAtRoot are the keywords that OpenAI or Anthropic refuse at the root of a schema.
var notAtRoot = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"}

// plainRoot offers the properties of all of the root's alternatives side by side.
func (d *document) plainRoot(root Object) Object {
	if target := d.follow(root.Get("$ref")); target != nil && root.Get("properties") == nil {
		root = root.Without("$ref").Over(target)
	}
	told, plain := root.Split(notAtRoot...)
	if told != nil || root.Get("properties") == nil {
		plain = plain.With("properties", d.allProperties(root).JSON())
	}
	return plain.Without("$schema").With("type", jsontext.Value(`"object"`)).Telling(told)
}

func (d *document) allProperties(root Object) (all Object) {
	forms := map[string][]jsontext.Value{}
	seen := map[[2]string]bool{}
	for parts := []Object{root}; len(parts) > 0; parts = parts[1:] {
		for _, m := range object(parts[0].Get("properties")) {
			if forms[m.Name] == nil {
				all = append(all, m)
			}
			if form := [2]string{m.Name, string(m.Value)}; !seen[form] {
				seen[form], forms[m.Name] = true, append(forms[m.Name], m.Value)
			}
		}
		if target := d.follow(parts[0].Get("$ref")); target != nil {
			parts = append(parts, target)
		}
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			for _, part := range decoded[[]jsontext.Value](parts[0].Get(keyword)) {
				parts = append(parts, object(part))
			}
		}
	}
	for i, m := range all {
		all[i].Value = anyOf(forms[m.Name])
	}
	return all
}

// withItems gives an array one schema for all of its items.
func withItems(o Object) Object {
	items := o.Get("items")
	if items.Kind() == '[' { // the older way to describe a tuple
		o, items = o.Without("items", "additionalItems").With("prefixItems", items), nil
	}
	if items == nil && bytes.Contains(o.Get("type"), []byte(`"array"`)) {
		return o.With("items", jsontext.Value("{}"))
	}
	return o
}

var plainName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// withPlainNames moves arguments with names such as $filter to the description.
func withPlainNames(root Object) Object {
	var plain, odd Object
	for _, m := range object(root.Get("properties")) {
		if plainName.MatchString(m.Name) {
			plain = append(plain, m)
		} else {
			odd = append(odd, m)
		}
	}
	if odd == nil {
		return root
	}
	return root.With("properties", plain.JSON()).Without("additionalProperties").Telling(Object{{"properties", odd.JSON()}})
}

func anyOf(schemas []jsontext.Value) jsontext.Value {
	if len(schemas) == 1 {
		return schemas[0]
	}
	return Object{{"anyOf", encoded(schemas)}}.JSON()
}

// decoded returns the zero value for JSON of another kind, as a schema's keywords may be absent.
func decoded[T any](value jsontext.Value) (v T) {
	if json.Unmarshal(value, &v) != nil {
		return *new(T)
	}
	return v
}

func object(value jsontext.Value) Object { return decoded[Object](value) }

func encoded[T string | jsontext.Value](list []T) jsontext.Value {
	text, _ := json.Marshal(list) // its members were read from JSON
	return text
}

// members returns the members of an object or an array, by the tokens that point to them.
func members(value jsontext.Value) map[string]jsontext.Value {
	if value.Kind() != '[' {
		return decoded[map[string]jsontext.Value](value)
	}
	items := map[string]jsontext.Value{}
	for i, item := range decoded[[]jsontext.Value](value) {
		items[strconv.Itoa(i)] = item
	}
	return items
}
