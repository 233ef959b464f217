package openairesponses

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// settings is a request without its input.
type settings struct {
	Model           string         `json:"model"`
	Tools           []tool         `json:"tools,omitzero"`
	ToolChoice      jsontext.Value `json:"tool_choice,omitzero"`
	MaxOutputTokens int            `json:"max_output_tokens,omitzero"`
	Temperature     *float64       `json:"temperature,omitzero"`
	TopP            *float64       `json:"top_p,omitzero"`
	Reasoning       struct {
		Effort  string `json:"effort"`
		Summary string `json:"summary,omitzero"`
	} `json:"reasoning,omitzero"`
	Text struct {
		Format format `json:"format"`
	} `json:"text,omitzero"`
	Include []string `json:"include,omitzero"`
	Store   bool     `json:"store"`
	Stream  bool     `json:"stream"`
}

type format struct {
	Type string `json:"type"`
	httpapi.OutputFormat
}

type tool struct {
	Type        string         `json:"type"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters"`
	// Strict is always false. Left out, it would make every optional argument a required one.
	Strict bool `json:"strict"`
}

func encode(req *httpapi.Draft) ([]byte, error) {
	s := settings{
		Model:           req.Model,
		MaxOutputTokens: req.MaxOutputTokens,
		Temperature:     req.Sampling.Temperature,
		TopP:            req.Sampling.TopP,
		Stream:          true,
	}
	if req.Sampling.Seed != nil {
		req.Warnf("the seed was not sent: the API takes none")
	}
	if len(req.Sampling.Stop) > 0 {
		req.Warnf("the stop sequences were not sent: the API takes none")
	}
	if s.Reasoning.Effort = req.Effort(); req.ThinkLevel != "" && req.ThinkLevel != "off" {
		s.Reasoning.Summary = "auto"
	}
	if !strings.HasPrefix(req.Model, "gpt-4") && !strings.HasPrefix(req.Model, "gpt-3") { // which cannot reason, and refuse this
		s.Include = []string{"reasoning.encrypted_content"}
	}
	if len(req.OutputSchema) > 0 {
		s.Text.Format = format{"json_schema", httpapi.NewOutputFormat(req.OutputSchema)}
	}
	s.setTools(req)
	messages := req.WithPlainIDs()
	return httpapi.Body(req, &s, "input", messages, func(b []byte, i int) ([]byte, error) {
		return httpapi.AppendItems(b, itemsOf(req, &messages[i]))
	})
}

func (s *settings) setTools(req *httpapi.Draft) {
	for i := range req.Tools {
		t := &req.Tools[i]
		s.Tools = append(s.Tools, tool{Type: "function", Name: t.Name, Description: t.Description, Parameters: httpapi.InputSchema(t, httpapi.RulesFor(req.Model))})
	}
	switch choice := req.ToolChoice; {
	case choice.Mode == "" || len(s.Tools) == 0:
	case choice.Mode == runtimes.ChooseTool:
		s.ToolChoice = append(httpapi.AppendString(nil, `{"type":"function","name":`, choice.Name), '}')
	default:
		s.ToolChoice = httpapi.AppendString(nil, "", string(choice.Mode))
	}
}
