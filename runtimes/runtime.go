// Package runtimes is one way to call a model, whoever serves it.
//
// A [Runtime] carries one request to one provider and reports what happened. It never chooses a
// model, retries or looks for credentials: those decisions belong to its caller, which has to
// account for every request that leaves the process.
package runtimes

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

// A Runtime calls the models of one provider. It is safe for concurrent use.
type Runtime interface {
	// Stream makes at most one provider request. It passes each fragment of the reply to emit, in
	// order and on the calling goroutine, and returns the whole reply. Half a reply is never a
	// success. Errors should be a [*Failure]; any other is taken as final.
	Stream(ctx context.Context, req *Request, emit func(Delta)) (*Result, error)
	// Capabilities says what the runtime can be relied on for. It does not change.
	Capabilities() Capabilities
}

// Capabilities is what a runtime declares of itself. The zero value promises nothing.
type Capabilities struct {
	// OutputLimit says how well [Request.MaxOutputTokens] is enforced.
	OutputLimit Fidelity
}

// Fidelity says how truly a runtime does what it is asked.
type Fidelity uint8

// The degrees of fidelity.
const (
	// Unavailable means that the runtime has no way to do it.
	Unavailable Fidelity = iota
	// Approximated means that it makes a best effort.
	Approximated
	// Native means that the provider itself is told to do it.
	Native
)

// Func lets an ordinary function be a [Runtime], which declares no capabilities.
type Func func(ctx context.Context, req *Request, emit func(Delta)) (*Result, error)

// Stream calls f.
func (f Func) Stream(ctx context.Context, req *Request, emit func(Delta)) (*Result, error) {
	return f(ctx, req, emit)
}

// Capabilities promises nothing.
func (Func) Capabilities() Capabilities { return Capabilities{} }

// Invoke calls rt and waits for the whole reply.
func Invoke(ctx context.Context, rt Runtime, req *Request) (*Result, error) {
	return rt.Stream(ctx, req, func(Delta) {})
}

// A Request is one model call. A runtime must not change it.
type Request struct {
	Model    string    `json:"model"`
	Messages []Message `json:"messages"`
	Tools    []Tool    `json:"tools,omitempty"`
	// MaxOutputTokens of zero leaves the limit to the provider.
	MaxOutputTokens int      `json:"max_output_tokens,omitzero"`
	Sampling        Sampling `json:"sampling,omitzero"`
	// ThinkLevel is off, minimal, low, medium, high, xhigh, max or ultra. Empty sends nothing, which
	// leaves it to the model and is not the same as off.
	ThinkLevel string `json:"think_level,omitempty"`

	// BeforeSend, if set, is shown the exact bytes that are about to leave. Its error stops the
	// call and is returned as it is.
	BeforeSend func(Payload) error `json:"-"`
}

// A Payload is the body of a request to a provider.
type Payload struct {
	// API names the body's format: openai-chat, openai-responses or anthropic.
	API  string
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
	InputSchema jsontext.Value `json:"input_schema"`
}

// A Delta is a fragment of a reply in progress.
type Delta struct {
	Text string
	Kind DeltaKind
}

// DeltaKind says which part of a reply a [Delta] belongs to.
type DeltaKind uint8

// The parts of a reply.
const (
	DeltaAnswer DeltaKind = iota
	DeltaReasoning
	// DeltaToolCall is a piece of a tool call's arguments. It serves only to measure the reply.
	DeltaToolCall
)

// A Result is a whole reply.
type Result struct {
	Message     Message     `json:"message"`
	Stop        StopReason  `json:"stop"`
	Model       string      `json:"model"`
	ModelSource ModelSource `json:"model_source"`
	// Usage is what the provider reported, and zero if it reported none.
	Usage Usage `json:"usage,omitzero"`
}

// StopReason says why a model stopped writing.
type StopReason string

// The reasons why a model stops.
const (
	StopEnd       StopReason = "end"
	StopToolCalls StopReason = "tool_calls"
	// StopLength means that the output limit cut the reply short. Such a reply has no tool calls.
	StopLength  StopReason = "length"
	StopRefusal StopReason = "refusal"
)

// ModelSource says how far [Result.Model] can be trusted.
type ModelSource string

// The sources of a model's name.
const (
	// ModelReported means that the provider named the model that served this call.
	ModelReported ModelSource = "provider-reported"
	// ModelConfigured means that the name echoes the request, and may be an alias.
	ModelConfigured ModelSource = "configured"
)
