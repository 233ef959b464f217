package runtimes

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A Request is one model call. A runtime must not change it.
type Request struct {
	Model    string    `json:"model"`
	Messages []Message `json:"messages"`
	Tools    []Tool    `json:"tools,omitempty"`
	// ToolChoice, if unset, is left to the provider, which takes it as [ChooseAuto].
	ToolChoice ToolChoice `json:"tool_choice,omitzero"`
	// OutputSchema asks for a reply whose text is JSON that fits it. A reply that ends in the
	// ordinary way and does not fit is a failure, whatever the provider promised.
	OutputSchema jsontext.Value `json:"output_schema,omitzero"`
	// KeepUnfit asks for a reply that does not fit OutputSchema all the same, for a caller that repairs it.
	KeepUnfit bool `json:"-"`
	// MaxOutputTokens of zero leaves the limit to the provider.
	MaxOutputTokens int      `json:"max_output_tokens,omitzero"`
	Sampling        Sampling `json:"sampling,omitzero"`
	// ThinkLevel is off, minimal, low, medium, high, xhigh, max or ultra. Empty sends nothing, which
	// leaves it to the model and is not the same as off.
	ThinkLevel string `json:"think_level,omitempty"`

	// Scratch, if set, is the same for each call of a conversation.
	Scratch *Scratch `json:"-"`
	// BeforeSend, if set, is shown the exact bytes that are about to leave. Its error stops the
	// call and is returned as it is.
	BeforeSend func(Payload) error `json:"-"`
}

// Check returns an [InvalidRequest] failure if no provider could do what the request asks.
func (r *Request) Check() error {
	declared := slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == r.ToolChoice.Name })
	switch mode := r.ToolChoice.Mode; {
	case !slices.Contains([]ToolChoiceMode{"", ChooseAuto, ChooseNone, ChooseRequired, ChooseTool}, mode):
		return Failf(InvalidRequest, "the tool choice must be auto, none, required or a tool, not %.64q", mode)
	case mode == ChooseRequired && len(r.Tools) == 0:
		return Failf(InvalidRequest, "a tool call is required, but the request has no tools")
	case mode == ChooseTool && !declared:
		return Failf(InvalidRequest, "the chosen tool %.64q is not among the request's tools", r.ToolChoice.Name)
	}
	if len(r.OutputSchema) > 0 {
		if _, err := CompileSchema(r.OutputSchema); err != nil {
			return Failf(InvalidRequest, "the output schema cannot be used: %v", err)
		}
	}
	return nil
}

// A Payload is the body of a request to a provider.
type Payload struct {
	// API names the body's format: openai-chat, openai-responses or anthropic.
	API string
	// Body may be written over once the call has returned.
	Body []byte
}

// Sampling holds the settings that shape a reply. An unset one is not sent.
type Sampling struct {
	Temperature *float64 `json:"temperature,omitzero"`
	TopP        *float64 `json:"top_p,omitzero"`
	Stop        []string `json:"stop,omitempty"`
	Seed        *int64   `json:"seed,omitzero"`
}

// A Tool is what a model is told about a tool that it may call.
type Tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	InputSchema jsontext.Value `json:"input_schema,omitzero"`
}

// CheckOutput returns a retryable failure if a reply that ended in the ordinary way does not fit
// the request's output schema.
func (r *Request) CheckOutput(result *Result) error {
	if len(r.OutputSchema) == 0 || r.KeepUnfit || result.Stop != StopEnd {
		return nil
	}
	if err := ValidateJSON(r.OutputSchema, jsontext.Value(result.Message.Content.String())); err != nil {
		failure := Failf(RuntimeFailure, "the reply does not fit the output schema: %.300q", err)
		failure.Retryable, failure.Usage = true, result.Usage
		return failure
	}
	return nil
}
