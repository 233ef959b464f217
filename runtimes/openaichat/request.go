package openaichat

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// lenient turns invalid UTF-8 and lone surrogates into U+FFFD, in both directions: one bad byte
// in a tool's output or a model's reply must not cost the call.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

type request struct {
	Model               string    `json:"model"`
	Messages            []message `json:"messages"`
	Tools               []tool    `json:"tools,omitzero"`
	MaxTokens           int       `json:"max_tokens,omitzero"`
	MaxCompletionTokens int       `json:"max_completion_tokens,omitzero"`
	Temperature         *float64  `json:"temperature,omitzero"`
	TopP                *float64  `json:"top_p,omitzero"`
	Stop                []string  `json:"stop,omitempty"`
	Seed                *int64    `json:"seed,omitzero"`
	Stream              bool      `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type message struct {
	Role runtimes.Role `json:"role"`
	// Content is required, even if empty, unless there are tool calls.
	Content    *string    `json:"content,omitzero"`
	ToolCalls  []toolCall `json:"tool_calls,omitzero"`
	ToolCallID string     `json:"tool_call_id,omitzero"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content,omitzero"`
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Parameters  jsontext.Value `json:"parameters"`
	} `json:"function"`
}

func encodeRequest(req *runtimes.Request, limitField LimitField) ([]byte, error) {
	body := request{
		Model:       req.Model,
		Messages:    make([]message, len(req.Messages)),
		Temperature: req.Sampling.Temperature,
		TopP:        req.Sampling.TopP,
		Stop:        req.Sampling.Stop,
		Seed:        req.Sampling.Seed,
		Stream:      true,
	}
	body.StreamOptions.IncludeUsage = true
	if limitField == MaxCompletionTokens {
		body.MaxCompletionTokens = req.MaxOutputTokens
	} else {
		body.MaxTokens = req.MaxOutputTokens
	}
	for i, m := range req.Messages {
		body.Messages[i] = newMessage(m)
	}
	for _, t := range req.Tools {
		body.Tools = append(body.Tools, newTool(t))
	}
	return json.Marshal(&body, lenient)
}

// newMessage leaves reasoning out, since several servers refuse a message that has it.
func newMessage(m runtimes.Message) message {
	out := message{Role: m.Role, ToolCallID: m.ToolCallID}
	if text := m.Content.String(); text != "" || len(m.ToolCalls) == 0 {
		out.Content = &text
	}
	for _, call := range m.ToolCalls {
		out.ToolCalls = append(out.ToolCalls, newToolCall(call))
	}
	return out
}

func newToolCall(call runtimes.ToolCall) toolCall {
	out := toolCall{ID: call.ID, Type: "function"}
	out.Function.Name = call.Name
	// Servers parse the arguments of past calls, and would refuse every later turn of a session
	// over one that a model botched.
	out.Function.Arguments = "{}"
	if isObject([]byte(call.Args)) {
		out.Function.Arguments = call.Args
	}
	if opaque := jsontext.Value(call.Opaque); isObject(opaque) {
		out.ExtraContent = opaque
	}
	return out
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

func isObject(v jsontext.Value) bool {
	return v.Kind() == '{' && v.IsValid(jsontext.AllowDuplicateNames(true))
}
