package httpapi_test

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

func TestInputSchema(t *testing.T) {
	const plain = `{"type":"object","properties":{"z":{"type":"string"},"a":{"enum":["x"]}},"required":["z"]}`
	for _, tt := range []struct{ name, model, schema, want string }{
		{"plain", "gpt-5", plain, plain},
		{"plain", "claude-opus-4", plain, plain},
		{"plain", "gemini-3-pro", plain, plain},
		{"no properties", "gpt-5", `{"$schema":"x","type":"object"}`, `{"type":"object","properties":{}}`},
		{
			"alternatives at the root", "gpt-5",
			`{"anyOf":[{"properties":{"id":{"type":"string"}}},{"$ref":"#/$defs/b"}],"$defs":{"b":{"properties":{"id":{"type":"integer"},"n":{}}}}}`,
			`{"$defs":{"b":{"properties":{"id":{"type":"integer"},"n":{}}}},"properties":{"id":{"anyOf":[{"type":"string"},{"type":"integer"}]},"n":{}},"type":"object",` +
				`"description":"Must also fit {\"anyOf\":[{\"properties\":{\"id\":{\"type\":\"string\"}}},{\"$ref\":\"#/$defs/b\"}]}"}`,
		},
		{
			"a reference at the root", "gpt-5",
			`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"n":{}},"required":["n"]}}}`,
			`{"$defs":{"a":{"properties":{"n":{}},"required":["n"]}},"properties":{"n":{}},"required":["n"],"type":"object"}`,
		},
		{"a loop at the root", "gpt-5", `{"$ref":"#"}`, `{"properties":{},"type":"object","description":"Must also fit {\"$ref\":\"#\"}"}`},
		{
			"arrays", "gpt-5",
			`{"type":"object","properties":{"a":{"type":["array","null"]},"b":{"type":"array","items":[{"type":"number"}]}}}`,
			`{"type":"object","properties":{"a":{"type":["array","null"],"items":{}},"b":{"type":"array","prefixItems":[{"type":"number"}],"items":{}}}}`,
		},
		{
			"odd names", "anthropic/claude-opus-4",
			`{"type":"object","properties":{"$top":{},"q":{}},"additionalProperties":false}`,
			`{"type":"object","properties":{"q":{}},"description":"Must also fit {\"properties\":{\"$top\":{}}}"}`,
		},
		{
			"keywords", "gemini-3-pro",
			`{"type":"object","properties":{"a":{"type":["number","null"],"exclusiveMinimum":0},"b":{"oneOf":[{"const":"x"},{"enum":[1]}]}},"required":["a","c"],"additionalProperties":false}`,
			`{"type":"object","properties":{"a":{"type":"number","nullable":true,"description":"Must also fit {\"exclusiveMinimum\":0}"},` +
				`"b":{"anyOf":[{"enum":["x"],"type":"string"},{"description":"Must also fit {\"enum\":[1]}"}]}},"required":["a"]}`,
		},
		{
			"recursion", "gemini-3-pro",
			`{"type":"object","properties":{"n":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}}}}}`,
			`{"type":"object","properties":{"n":{"type":"object","properties":{"next":{"type":"object"}}}}}`,
		},
	} {
		got := httpapi.InputSchema(&runtimes.Tool{InputSchema: jsontext.Value(tt.schema)}, httpapi.RulesFor(tt.model))
		if string(got) != tt.want {
			t.Errorf("%s, for %s:\n got %s\nwant %s", tt.name, tt.model, got, tt.want)
		}
	}
}
