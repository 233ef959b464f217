package openaichat

import (
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// lenient turns invalid UTF-8 and lone surrogates into U+FFFD, in both directions: one bad byte
// in a tool's output or a model's reply must not cost the call.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// settings is a request without its messages.
type settings struct {
	Model               string   `json:"model"`
	Tools               []tool   `json:"tools,omitzero"`
	MaxTokens           int      `json:"max_tokens,omitzero"`
	MaxCompletionTokens int      `json:"max_completion_tokens,omitzero"`
	Temperature         *float64 `json:"temperature,omitzero"`
	TopP                *float64 `json:"top_p,omitzero"`
	Stop                []string `json:"stop,omitempty"`
	Seed                *int64   `json:"seed,omitzero"`
	ReasoningEffort     string   `json:"reasoning_effort,omitzero"`
	Stream              bool     `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Parameters  jsontext.Value `json:"parameters"`
	} `json:"function"`
}

func encodeRequest(req *runtimes.Request, limitField LimitField, extra map[string]jsontext.Value) ([]byte, error) {
	body := settings{
		Model:       req.Model,
		Temperature: req.Sampling.Temperature,
		TopP:        req.Sampling.TopP,
		Stop:        req.Sampling.Stop,
		Seed:        req.Sampling.Seed,
		Stream:      true,
	}
	body.StreamOptions.IncludeUsage = true
	if body.ReasoningEffort = req.ThinkLevel; req.ThinkLevel == "off" {
		body.ReasoningEffort = "none"
	}
	if limitField == MaxCompletionTokens {
		body.MaxCompletionTokens = req.MaxOutputTokens
	} else {
		body.MaxTokens = req.MaxOutputTokens
	}
	for _, t := range req.Tools {
		body.Tools = append(body.Tools, newTool(t))
	}
	head, err := json.Marshal(&body, lenient)
	if err == nil && len(extra) > 0 {
		head, err = overlay(head, extra)
	}
	if err != nil {
		return nil, err
	}
	b := make([]byte, 0, len(head)+sizeHint(req.Messages))
	b = append(b, head[:len(head)-1]...) // without its closing brace
	b = appendMessages(append(b, `,"messages":`...), req.Messages)
	return append(b, '}'), nil
}

func overlay(object []byte, extra map[string]jsontext.Value) ([]byte, error) {
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(object, &fields); err != nil {
		return nil, err
	}
	maps.Copy(fields, extra)
	return json.Marshal(fields, json.Deterministic(true))
}

func newTool(t runtimes.Tool) tool {
	out := tool{Type: "function"}
	out.Function.Name = t.Name
	out.Function.Description = t.Description
	out.Function.Parameters = t.InputSchema
	if len(t.InputSchema) == 0 {
		out.Function.Parameters = jsontext.Value(`{"type":"object","properties":{}}`)
	}
	return out
}
