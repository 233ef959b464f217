// Package journal defines what a session's journal holds, and folds it into a run's state.
//
// The fold does no I/O and runs no user code. A live run and a resumed one get their state, their
// events and their outcome from the same [State.Apply], so they cannot disagree.
//
// These types are a stored format: a field may be added, but none may change its name or meaning.
package journal

import (
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// An Entry is one append to a session's journal. Each restates who has the session, so that the
// last one alone decides whose turn it is.
type Entry struct {
	// Run is the latest run to have begun, and Place its position in the session's order.
	Run   string `json:"run"`
	Place uint64 `json:"place"`
	// Open means that Run has not ended.
	Open bool `json:"open"`
	// Holder is the worker that claimed Run and has not released it, and Wakeup is the wake-up that
	// it keeps alive.
	Holder  string   `json:"holder"`
	Wakeup  uint64   `json:"wakeup"`
	Records []Record `json:"records"`

	// Seq is where the entry is in the store. Reading an entry sets it.
	Seq uint64 `json:"-"`
}

// A Record is one fact about a run. Exactly one field besides At is set.
type Record struct {
	At time.Time `json:"at"`

	Input     flow.Input `json:"input,omitempty"`
	Claim     *Claim     `json:"claim,omitempty"`
	Release   bool       `json:"release,omitempty"`
	Denial    *Denial    `json:"denial,omitempty"`
	CallStart *CallStart `json:"call_start,omitempty"`
	CallEnd   *CallEnd   `json:"call_end,omitempty"`
	ToolStart *ToolStart `json:"tool_start,omitempty"`
	ToolEnd   *ToolEnd   `json:"tool_end,omitempty"`
	End       *End       `json:"end,omitempty"`
}

// A Claim says that a worker has taken the run up.
type Claim struct {
	Worker string `json:"worker"`
}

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
	// Estimate is of the prompt. It stands for the call's usage if the call is lost.
	Estimate flow.Spend `json:"estimate"`
}

// A CallEnd closes the latest [CallStart].
type CallEnd struct {
	Outcome flow.CallOutcome `json:"outcome"`
	Spend   flow.Spend       `json:"spend"`
	// Result is the reply of a completed call, and Fault is why a call had an error.
	Result *runtimes.Result `json:"result,omitempty"`
	Fault  *Fault           `json:"fault,omitempty"`
	// Partial is the text that listeners had seen when the run was cancelled.
	Partial string `json:"partial,omitempty"`
	// Breached means that the provider wrote more than the limit that it was sent.
	Breached bool `json:"breached,omitempty"`
	// Sent is the call as its bytes described it, if that was not as it had started.
	Sent *flow.Call `json:"sent,omitempty"`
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

// A ToolStart is stored before the next of a reply's tool calls runs.
type ToolStart struct {
	ID string `json:"id"`
	// Effect means that the call may change something.
	Effect bool `json:"effect"`
	// Repeatable means that running the call a second time does no harm.
	Repeatable bool `json:"repeatable"`
}

// A ToolEnd is the result of a tool call.
type ToolEnd struct {
	ID string `json:"id"`
	// Text is what the model is told: the result or, if Failed, the error.
	Text   string           `json:"text"`
	Images runtimes.Content `json:"images,omitempty"`
	Failed bool             `json:"failed"`
	// Unknown means that the call was interrupted and may have had its effect.
	Unknown    bool  `json:"unknown"`
	DurationMS int64 `json:"duration_ms"`
}

// UnknownOutcome returns the result of an interrupted call that must not be repeated blindly.
func UnknownOutcome(id, cause string) *ToolEnd {
	text := "outcome unknown: " + cause + ". It may or may not have taken effect, so check before calling it again."
	return &ToolEnd{ID: id, Text: text, Failed: true, Unknown: true}
}

// NoResult returns the result of a call that had no effect and was not finished.
func NoResult(id string) *ToolEnd {
	return &ToolEnd{ID: id, Text: "no result: the run was interrupted before the tool had any effect", Failed: true}
}

// An End decides a run's outcome.
type End struct {
	Reason flow.TerminateReason `json:"reason"`
	Error  *flow.Error          `json:"error"`
	// Text is an answer that no model gave. Without it, the answer is the model's last reply.
	Text string `json:"text"`
}

// Ending returns the end of a run that has nothing to add to its reason.
func Ending(kind flow.ReasonKind) End { return End{Reason: flow.TerminateReason{Kind: kind}} }

// Failure returns the end of a failed run.
func Failure(err *flow.Error) End {
	return End{Reason: flow.TerminateReason{Kind: flow.ReasonFailed}, Error: err}
}
