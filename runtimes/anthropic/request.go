package anthropic

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// settings is a request without its messages.
type settings struct {
	Model         string       `json:"model"`
	MaxTokens     int          `json:"max_tokens"`
	System        []block      `json:"system,omitzero"`
	Tools         []tool       `json:"tools,omitzero"`
	ToolChoice    toolChoice   `json:"tool_choice,omitzero"`
	Temperature   *float64     `json:"temperature,omitzero"`
	TopP          *float64     `json:"top_p,omitzero"`
	StopSequences []string     `json:"stop_sequences,omitempty"`
	Thinking      thinking     `json:"thinking,omitzero"`
	Output        outputConfig `json:"output_config,omitzero"`
	Stream        bool         `json:"stream"`
}

type tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	InputSchema jsontext.Value `json:"input_schema"`
	Cache       cacheControl   `json:"cache_control,omitzero"`
}

type toolChoice struct {
	Type string `json:"type"`
	Name string `json:"name,omitzero"`
}

type outputConfig struct {
	Effort string `json:"effort,omitzero"`
	Format struct {
		Type   string         `json:"type"`
		Schema jsontext.Value `json:"schema"`
	} `json:"format,omitzero"`
}

type cacheControl struct {
	Type string `json:"type"`
}

func encode(req *httpapi.Draft) ([]byte, error) {
	s := settings{Model: req.Model, Stream: true}
	generation := generationOf(req.Model)
	if err := s.setThinking(req, generation); err != nil {
		return nil, err
	}
	s.setSampling(req, generation)
	s.setTools(req)
	if len(req.OutputSchema) > 0 {
		s.Output.Format.Type, s.Output.Format.Schema = "json_schema", httpapi.EditSchema(req.OutputSchema, enforceable)
	}
	messages := req.WithPlainIDs()
	if len(messages) == 0 {
		messages = []runtimes.Message{{Role: runtimes.RoleUser}}
	}
	var turns []turn
	s.System, turns = conversation(req, messages)
	if req.Cache {
		s.markCache(turns)
	}
	return httpapi.Body(req, &s, "messages", messages, func(b []byte, i int) ([]byte, error) {
		return httpapi.AppendItems(b, settledBy(turns, i))
	})
}

func (s *settings) setTools(req *httpapi.Draft) {
	for i := range req.Tools {
		t := &req.Tools[i]
		s.Tools = append(s.Tools, tool{Name: t.Name, Description: t.Description, InputSchema: httpapi.InputSchema(t, httpapi.AnthropicRules)})
	}
	switch choice := req.ToolChoice; {
	case len(s.Tools) == 0: // a choice without tools is refused
	case choice.Mode == runtimes.ChooseRequired:
		s.ToolChoice.Type = "any"
	case choice.Mode == runtimes.ChooseTool:
		s.ToolChoice = toolChoice{Type: "tool", Name: choice.Name}
	default:
		s.ToolChoice.Type = string(choice.Mode)
	}
}

// markCache sets two marks: after the tools and system prompt, which other conversations share, and
// at the very end, which the next call of this one finds.
func (s *settings) markCache(turns []turn) {
	mark := cacheControl{Type: "ephemeral"}
	if len(s.System) > 0 {
		s.System[len(s.System)-1].Cache = mark
	} else if len(s.Tools) > 0 {
		s.Tools[len(s.Tools)-1].Cache = mark
	}
	last := turns[len(turns)-1].Content
	last[len(last)-1].Cache = mark
}

// enforced are the keywords that Anthropic's grammar takes with any value.
var enforced = []string{
	"type", "properties", "required", "items", "enum", "const", "anyOf", "allOf", "$ref", "$defs", "definitions", "title", "default",
	"description",
}

// enforceable turns a part of a schema into one that Anthropic accepts: objects are closed, and what
// its grammar cannot enforce is told to the model. The reply is still checked against the original.
func enforceable(schema httpapi.Object) (out httpapi.Object) {
	var told httpapi.Object
	for _, m := range schema {
		switch {
		case m.Name == "$schema", m.Name == "additionalProperties":
		case m.Name == "oneOf" && schema.Get("anyOf") == nil:
			out = append(out, httpapi.Member{Name: "anyOf", Value: m.Value})
		case slices.Contains(enforced, m.Name):
			out = append(out, m)
		default:
			told = append(told, m)
		}
	}
	out = out.Telling(told)
	if schema.DescribesObject() {
		out = append(out, httpapi.Member{Name: "additionalProperties", Value: jsontext.Value("false")})
	}
	return out
}
