package runtimes

import "time"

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
	// CostUSD is what the provider said that the call cost. It is never an estimate.
	CostUSD *float64 `json:"cost_usd,omitzero"`
	// Warnings name whatever was asked for and not done, or done in another way.
	Warnings []string `json:"warnings,omitempty"`
	// Latency is how long the call took.
	Latency time.Duration `json:"-"`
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
