package journal

import (
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Denial is a model call that the gate did not let through.
type Denial struct {
	Call   flow.Call         `json:"call"`
	Reason flow.DenialReason `json:"reason"`
	// Error is the violation, if that is the reason.
	Error *flow.Error `json:"error"`
}

// A CallStart is stored before a model is called.
type CallStart struct {
	Call          flow.Call `json:"call"`
	ContextWindow int       `json:"context_window"`
	// Rationed means that the output limit was lowered to what the run's budget could pay for.
	Rationed bool `json:"rationed"`
	// Estimate is of the prompt. It stands for the call's usage if the call is lost.
	Estimate flow.Spend `json:"estimate"`
}

// A CallEnd closes the latest [CallStart].
type CallEnd struct {
	Outcome flow.CallOutcome `json:"outcome"`
	Spend   flow.Spend       `json:"spend"`
	// Result is the reply of a completed call, and Fault is why a call had an error.
	Result *runtimes.Result `json:"result"`
	Fault  *Fault           `json:"fault"`
	// Partial is the text that listeners had seen when the run was cancelled or stopped.
	Partial string `json:"partial"`
	// Breached means that the provider wrote more than the limit that it was sent.
	Breached bool `json:"breached"`
	// Sent is the call as its bytes described it, if that was not as it had started.
	Sent *flow.Call `json:"sent"`
	// FirstToken is how long the reply took to begin. It is for metrics, and is not stored.
	FirstToken time.Duration `json:"-"`
	// Aside means that the reply is a summary, and no part of the conversation.
	Aside bool `json:"aside"`
	// Findings are what guardrails did to the reply, which is stored as they left it.
	Findings []Finding `json:"findings"`
}

// A Fault is why a model call failed, and what could be done about it.
type Fault struct {
	Error flow.Error `json:"error"`
	// Again means that the same model is worth another try, after RetryAfter. Elsewhere means that
	// another model is.
	Again      bool          `json:"again"`
	RetryAfter time.Duration `json:"retry_after"`
	Elsewhere  bool          `json:"elsewhere"`
}

// A Finding is a match of a guardrail. It never holds the text that matched.
type Finding struct {
	Surface flow.Surface `json:"surface"`
	// CallID is of the tool call whose arguments or result it was in.
	CallID string `json:"call_id"`
	Reason string `json:"reason"`
	// Blocked means that all the text was dropped, and not just the match masked.
	Blocked bool `json:"blocked"`
}

func (f *Finding) event() flow.Event {
	return flow.Event{Type: flow.EventSafetyBlock, Surface: f.Surface, ID: f.CallID, Reason: f.Reason, Masked: !f.Blocked}
}
