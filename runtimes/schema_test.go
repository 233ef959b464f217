package runtimes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#"`

// ladder returns a schema of n definitions, each of which is step with the next one's number.
func ladder(n int, step string) string {
	var defs strings.Builder
	for i := range n {
		fmt.Fprintf(&defs, `"%d":%s,`, i, fmt.Sprintf(step, i+1))
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/0","$defs":{%s"%d":{}}}`, &defs, n)
}

func TestCompileSchemaRefuses(t *testing.T) {
	const loop, costly = "refers to itself", "could take too long"
	for _, tt := range []struct{ name, schema, want string }{
		{"a loop by an anchor", `{"$anchor":"a","allOf":[{"$ref":"#a"}]}`, loop},
		{"a loop by an id", `{"$id":"http://x/a","not":{"$id":"b","$ref":"a"}}`, loop},
		{"a loop within an id", `{"$defs":{"a":{"$id":"urn:a","if":{"$ref":"#"}}}}`, loop},
		{"a dynamic loop", `{"$id":"urn:a","$dynamicAnchor":"n","$ref":"urn:b","$defs":{"b":{"$id":"urn:b","$dynamicRef":"#n","$defs":{"c":{"$dynamicAnchor":"n"}}}}}`, loop},
		{"a loop by an old anchor", `{` + draft7 + `,"definitions":{"a":{"$id":"#a","anyOf":[{"$ref":"#a"}]}}}`, loop},
		{"a loop by an escape", `{"$defs":{"a b":{"$ref":"#/$defs/a%20b"}}}`, loop},
		{"a loop by a dependency", `{` + draft7 + `,"dependencies":{"a":{"$ref":"#"}}}`, loop},
		{"a loop under contentSchema", `{"$ref":"#/contentSchema","contentSchema":{"$ref":"#"}}`, loop},
		{"another document", `{"$ref":"other.json"}`, "not in the schema"},
		{"an id used twice", `{"$id":"urn:a","not":{"$id":"urn:a"}}`, "used twice"},

		{"doubling by references", ladder(14, `{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[1]d"}]}`), costly},
		{"doubling by levels", ladder(40, `{"items":{"$ref":"#/$defs/%d"},"contains":{"$ref":"#/$defs/%[1]d"}}`), costly},
		{"doubling with the value", `{"anyOf":[{"properties":{"a":{"$ref":"#"}}},{"additionalProperties":{"$ref":"#"}}]}`, costly},
		{"doubling behind an ignored tuple", `{` + draft7 + `,"prefixItems":[{}],"items":{"allOf":[{"$ref":"#"},{"$ref":"#"}]}}`, costly},
		{"a long chain", ladder(40, `{"$ref":"#/$defs/%d"}`), "chain of more than 32"},

		{"size", `{"title":"` + strings.Repeat("a", runtimes.MaxSchemaBytes) + `"}`, "256 KiB"},
		{"depth", strings.Repeat(`{"not":`, 65) + "{}" + strings.Repeat("}", 65), "64 levels"},
		{"a long name", `{"properties":{"` + strings.Repeat("a", 2000) + `":{}}}`, "1024 bytes"},
		{"a large pattern", `{"pattern":"` + strings.Repeat(`a{1000}`, 200) + `"}`, "too large to compile"},
	} {
		if _, err := runtimes.CompileSchema(jsontext.Value(tt.schema)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: %v, want %q", tt.name, err, tt.want)
		}
	}
}

func TestRecursiveSchemasThatStayCheap(t *testing.T) {
	for _, tt := range []struct{ schema, good, bad string }{
		{`{"type":"object","properties":{"l":{"$ref":"#"},"r":{"$ref":"#"}}}`, `{"l":{"r":{}}}`, `{"l":{"r":1}}`},
		{`{"anyOf":[{"type":"string"},{"type":"array","items":{"$ref":"#"}},{"type":"object","additionalProperties":{"$ref":"#"}}]}`, `[{"a":["b"]}]`, `[{"a":[1]}]`},
		{`{"type":"object","oneOf":[{"required":["and"],"properties":{"and":{"items":{"$ref":"#"}}}},{"required":["not"],"properties":{"not":{"$ref":"#"}}},{"required":["is"]}]}`, `{"and":[{"not":{"is":1}}]}`, `{"and":[{}]}`},
		{`{"$id":"http://x/list","type":"array","items":{"$ref":"item"},"$defs":{"i":{"$id":"item","anyOf":[{"type":"null"},{"$ref":"list"}]}}}`, `[[null]]`, `[[1]]`},
		{`{"$dynamicAnchor":"n","type":"array","items":{"$dynamicRef":"#n"}}`, `[[]]`, strings.Repeat("[", 65) + strings.Repeat("]", 65)},
	} {
		if err := runtimes.ValidateJSON(jsontext.Value(tt.schema), jsontext.Value(tt.good)); err != nil {
			t.Errorf("%s refuses %s: %v", tt.schema, tt.good, err)
		}
		if runtimes.ValidateJSON(jsontext.Value(tt.schema), jsontext.Value(tt.bad)) == nil {
			t.Errorf("%s admits %s", tt.schema, tt.bad)
		}
	}
}

func TestARemoteSchemaKeepsWhatCanBeChecked(t *testing.T) {
	schema := jsontext.Value(`{"$schema":"http://json-schema.org/draft-04/schema#","type":"string","pattern":"^(?!\\.)"}`)
	if _, err := runtimes.CompileSchema(schema); err == nil {
		t.Error("as one's own, the schema was accepted")
	}
	resolved, err := runtimes.CompileRemoteSchema(schema)
	if err != nil {
		t.Fatal(err)
	}
	if resolved.Validate("a") != nil || resolved.Validate(1) == nil {
		t.Error("the type is not what decides")
	}
	if again, _ := runtimes.CompileRemoteSchema(schema.Clone()); again != resolved {
		t.Error("the schema was compiled twice")
	}
}

func BenchmarkCompileSchema(b *testing.B) {
	for _, n := range []int{40, 400, 4000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			rest := ladder(n, `{"properties":{"a":{"$ref":"#/$defs/%d"}}}`)[1:]
			for i := 0; b.Loop(); i++ {
				if _, err := runtimes.CompileSchema(fmt.Appendf(nil, `{"title":"%d",%s`, i, rest)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
