// Package openai translates between OpenAI's Chat Completions and the fleet's runs. It does no I/O.
package openai

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// The prefixes with which a model's name asks for an agent or a flow.
const (
	agentPrefix = "agent/"
	flowPrefix  = "flow/"
)

// A Request asks for a chat completion.
type Request struct {
	Model         string    `json:"model"`
	Messages      []message `json:"messages"`
	Stream        bool      `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	MaxTokens           *int                `json:"max_tokens"`
	MaxCompletionTokens *int                `json:"max_completion_tokens"`
	Temperature         *float64            `json:"temperature"`
	TopP                *float64            `json:"top_p"`
	Seed                *int64              `json:"seed"`
	Stop                stop                `json:"stop"`
	Tools               []tool              `json:"tools"`
	ToolChoice          runtimes.ToolChoice `json:"tool_choice"`
	ResponseFormat      responseFormat      `json:"response_format"`
	Metadata            map[string]string   `json:"metadata"`
	User                string              `json:"user"`

	// Others holds every other field, so that none goes unanswered.
	Others map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // it does not know this option
}

// UnmarshalJSONFrom lets the inner objects have unknown fields, since SDKs send back whatever a reply held.
func (r *Request) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	type plain Request
	return json.UnmarshalDecode(dec, (*plain)(r), json.RejectUnknownMembers(false))
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description"`
		Parameters  jsontext.Value `json:"parameters"`
		Strict      bool           `json:"strict"`
	} `json:"function"`
}

type responseFormat struct {
	Type       string `json:"type"`
	JSONSchema struct {
		Schema jsontext.Value `json:"schema"`
	} `json:"json_schema"`
}

// stop is one sequence or a list of them.
type stop []string

func (s *stop) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return textOrList(dec, (*[]string)(s), func(text string) string { return text })
}

// textOrList reads a list, or text that stands for a list of one.
func textOrList[T any](dec *jsontext.Decoder, list *[]T, item func(string) T) error {
	switch dec.PeekKind() {
	case '[', 'n':
		return json.UnmarshalDecode(dec, list)
	case '"':
		var text string
		err := json.UnmarshalDecode(dec, &text)
		*list = []T{item(text)}
		return err
	default:
		return cmp.Or(dec.SkipValue(), errors.New("must be text or a list"))
	}
}

// A Translation is a [Request] in the fleet's terms.
type Translation struct {
	flow.Request
	// Warnings name the settings that were left out.
	Warnings []string
}

// Translate returns the run that the request asks for, or an [*Error] that says why there is none.
func (r *Request) Translate() (*Translation, error) {
	t := &Translation{}
	if err := t.sortOthers(r.Others); err != nil {
		return nil, err
	}
	t.MaxOutputTokens = cmp.Or(r.MaxCompletionTokens, r.MaxTokens)
	t.Sampling = runtimes.Sampling{Temperature: r.Temperature, TopP: r.TopP, Seed: r.Seed, Stop: r.Stop}
	t.ToolChoice, t.Metadata = r.ToolChoice, r.Metadata
	if t.ThinkLevel == "none" {
		t.ThinkLevel = "off"
	}
	if r.User != "" {
		if t.Metadata == nil {
			t.Metadata = map[string]string{}
		}
		t.Metadata["user"] = r.User
	}
	return t, cmp.Or(t.setModel(r.Model), t.setMessages(r.Messages), t.setTools(r.Tools), t.setFormat(r.ResponseFormat))
}

func (t *Translation) setModel(name string) error {
	agentID, isAgent := strings.CutPrefix(name, agentPrefix)
	flowID, isFlow := strings.CutPrefix(name, flowPrefix)
	switch {
	case name == "":
		return invalid("model", "model is missing; GET /v1/models lists the choices")
	case isAgent && agentID != "":
		t.AgentID = agentID
	case isFlow && flowID != "":
		t.FlowID = flowID
	case strings.Contains(name, ":"):
		t.Model, t.Direct = name, true
	default:
		return UnknownModel(name)
	}
	return nil
}

var anyObject = jsontext.Value(`{"type":"object"}`)

func (t *Translation) setTools(tools []tool) error {
	for i, tool := range tools {
		if tool.Type != "function" {
			return unsupported("tools", "tools[%d] has the type %.64q, and only function is supported", i, tool.Type)
		}
		function := tool.Function
		if function.Parameters.Kind() == 0 || function.Parameters.Kind() == 'n' {
			function.Parameters = anyObject
		}
		if function.Strict {
			t.warn("tools[].function.strict")
		}
		t.Tools = append(t.Tools, runtimes.Tool{Name: function.Name, Description: function.Description, InputSchema: function.Parameters})
	}
	return nil
}

func (t *Translation) setFormat(format responseFormat) error {
	switch format.Type {
	case "", "text":
	case "json_object":
		t.OutputSchema = anyObject
	case "json_schema":
		if t.OutputSchema = format.JSONSchema.Schema; t.OutputSchema.Kind() != '{' {
			return invalid("response_format", "response_format.json_schema.schema must be an object")
		}
	default:
		return unsupported("response_format", "response_format.type must be text, json_object or json_schema, not %.64q", format.Type)
	}
	return nil
}
