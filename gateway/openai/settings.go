package openai

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/bus/codec"
)

// A setting is a field of OpenAI's that a run cannot carry.
type setting struct {
	// neutral is the value that asks for nothing, in canonical JSON. So does null.
	neutral string
	// binding means that an answer without it would not be what was asked for.
	binding bool
}

var settings = map[string]setting{
	"audio":              {binding: true},
	"function_call":      {binding: true, neutral: `"none"`},
	"functions":          {binding: true, neutral: `[]`},
	"logit_bias":         {binding: true, neutral: `{}`},
	"logprobs":           {binding: true, neutral: `false`},
	"modalities":         {binding: true, neutral: `["text"]`},
	"moderation":         {binding: true},
	"n":                  {binding: true, neutral: `1`},
	"top_logprobs":       {binding: true, neutral: `0`},
	"web_search_options": {binding: true},

	"frequency_penalty":      {neutral: `0`},
	"parallel_tool_calls":    {neutral: `true`},
	"prediction":             {},
	"presence_penalty":       {neutral: `0`},
	"prompt_cache_key":       {},
	"prompt_cache_options":   {},
	"prompt_cache_retention": {},
	"safety_identifier":      {},
	"service_tier":           {neutral: `"auto"`},
	"store":                  {neutral: `true`}, // every run is stored
	"top_k":                  {},
	"verbosity":              {neutral: `"medium"`},
}

// extensions are the fields of a FlowRequest that a chat completion may have too.
var extensions = []string{"session", "on_busy", "channel", "workspace", "tool_service", "model_contract", "budget", "timeout", "max_iterations"}

// sortOthers takes up, warns of or refuses each field that [Request] has no name for.
func (t *Translation) sortOthers(fields map[string]jsontext.Value) error {
	ours := map[string]jsontext.Value{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		switch setting, known := settings[name]; {
		case value.Kind() == 'n':
		case name == "reasoning_effort":
			ours["think_level"] = value
		case slices.Contains(extensions, name):
			ours[name] = value
		case !known: // a misspelt model_contract must not run without its policy
			return invalid(name, "unknown field %.64q", name)
		case value.Canonicalize() == nil && string(value) == setting.neutral:
		case setting.binding:
			return unsupported(name, "%s is not supported", name)
		default:
			t.warn(name)
		}
	}
	if len(ours) == 0 {
		return nil
	}
	data, err := json.Marshal(ours)
	if err == nil {
		err = codec.JSON.UnmarshalStrict(data, &t.Request)
	}
	if err != nil {
		return invalid("", "%v", err)
	}
	return nil
}

func (t *Translation) warn(setting string) {
	if warning := setting + " is not supported, and was left out"; !slices.Contains(t.Warnings, warning) {
		t.Warnings = append(t.Warnings, warning)
	}
}
