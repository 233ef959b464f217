package openaichat

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// settings is a request without its messages.
type settings struct {
	Model               string         `json:"model"`
	Tools               []tool         `json:"tools,omitzero"`
	ToolChoice          jsontext.Value `json:"tool_choice,omitzero"`
	ResponseFormat      responseFormat `json:"response_format,omitzero"`
	MaxTokens           int            `json:"max_tokens,omitzero"`
	MaxCompletionTokens int            `json:"max_completion_tokens,omitzero"`
	Temperature         *float64       `json:"temperature,omitzero"`
	TopP                *float64       `json:"top_p,omitzero"`
	Stop                []string       `json:"stop,omitempty"`
	Seed                *int64         `json:"seed,omitzero"`
	ReasoningEffort     string         `json:"reasoning_effort,omitzero"`
	Reasoning           struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	Thinking      typed         `json:"thinking,omitzero"`
	Template      *templateArgs `json:"chat_template_kwargs,omitzero"`
	CacheControl  typed         `json:"cache_control,omitzero"`
	Stream        bool          `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type typed struct {
	Type string `json:"type"`
}

type templateArgs struct {
	EnableThinking  bool   `json:"enable_thinking"`
	ReasoningEffort string `json:"reasoning_effort,omitzero"`
}

type responseFormat struct {
	Type       string               `json:"type"`
	JSONSchema httpapi.OutputFormat `json:"json_schema,omitzero"`
}

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters"`
}

func (d *Dialect) encode(req *httpapi.Draft) ([]byte, error) {
	s := settings{
		Model:       req.Model,
		Temperature: req.Sampling.Temperature,
		TopP:        req.Sampling.TopP,
		Stop:        req.Sampling.Stop,
		Seed:        req.Sampling.Seed,
		Stream:      true,
	}
	s.StreamOptions.IncludeUsage = true
	if d.LimitField.orDefault(req.Model) == MaxCompletionTokens {
		s.MaxCompletionTokens = req.MaxOutputTokens
	} else {
		s.MaxTokens = req.MaxOutputTokens
	}
	if d.NoSeed && s.Seed != nil {
		s.Seed = nil
		req.Warnf("the seed was not sent: the server takes none")
	}
	if req.Cache && d.CachePrefix != "" && strings.HasPrefix(req.Model, d.CachePrefix) {
		s.CacheControl.Type = "ephemeral"
	}
	s.setThinking(req, d.Thinking)
	s.setTools(req, d.ToolChoice)

	messages := req.Messages
	if d.PlainIDs {
		messages = req.WithPlainIDs()
	}
	if len(req.OutputSchema) > 0 && d.NoSchema {
		s.ResponseFormat.Type = "json_object"
		instruction := runtimes.Text("Answer with JSON that fits this schema, and nothing else:\n" + string(req.OutputSchema))
		messages = slices.Concat([]runtimes.Message{{Role: runtimes.RoleSystem, Content: instruction}}, messages)
		req.Warnf("the output schema was put in the prompt: the server cannot enforce one")
	} else if len(req.OutputSchema) > 0 {
		s.ResponseFormat = responseFormat{Type: "json_schema", JSONSchema: httpapi.NewOutputFormat(req.OutputSchema)}
	}

	return httpapi.Body(req, &s, "messages", messages, func(b []byte, i int) ([]byte, error) {
		return writer{d, req}.appendItems(b, messages, i), nil
	})
}

func (s *settings) setThinking(req *httpapi.Draft, style ThinkingStyle) {
	on := req.ThinkLevel != "off"
	switch {
	case req.ThinkLevel == "":
	case style == ThinkByObject:
		s.Reasoning.Effort = req.Effort()
	case style == ThinkBySwitch && on:
		s.Thinking.Type, s.ReasoningEffort = "enabled", req.ThinkLevel
	case style == ThinkBySwitch:
		s.Thinking.Type = "disabled"
	case style == ThinkByTemplate && on:
		s.Template, s.ReasoningEffort = &templateArgs{EnableThinking: true, ReasoningEffort: req.ThinkLevel}, req.ThinkLevel
	case style == ThinkByTemplate:
		s.Template = &templateArgs{}
	default:
		s.ReasoningEffort = req.Effort()
	}
}

func (s *settings) setTools(req *httpapi.Draft, support ToolChoiceSupport) {
	choice := req.ToolChoice
	if support == ChoiceIgnored && choice.Mode == runtimes.ChooseNone {
		return
	}
	for i := range req.Tools {
		if t := &req.Tools[i]; support == ChoiceByName || choice.Mode != runtimes.ChooseTool || t.Name == choice.Name {
			s.Tools = append(s.Tools, tool{"function", function{t.Name, t.Description, httpapi.InputSchema(t, httpapi.RulesFor(req.Model))}})
		}
	}
	switch {
	case choice.Mode == "" || len(s.Tools) == 0: // a choice without tools is refused
	case choice.Mode != runtimes.ChooseTool:
		s.ToolChoice = httpapi.AppendString(nil, "", string(choice.Mode))
	case support == ChoiceByName:
		s.ToolChoice = append(httpapi.AppendString(nil, `{"type":"function","function":{"name":`, choice.Name), "}}"...)
	default:
		s.ToolChoice = jsontext.Value(`"required"`)
	}
	if support == ChoiceIgnored && choice.Forced() {
		req.Warnf("the server cannot force a tool call, so the model was only offered one")
	}
}
