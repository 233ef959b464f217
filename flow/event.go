package flow

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// EventType says what an [Event] reports, and so which of its fields are set.
type EventType string

// The types of event. All but [EventDelta] and [EventReasoning] are stored.
const (
	EventStarted            EventType = "started"
	EventProviderDenied     EventType = "provider_denied"
	EventProviderRequest    EventType = "provider_request"
	EventProviderRequestEnd EventType = "provider_request_end"
	EventDelta              EventType = "delta"
	EventReasoning          EventType = "reasoning"
	EventMessage            EventType = "message"
	EventToolCallStart      EventType = "tool_call_start"
	EventToolCallDone       EventType = "tool_call_done"
	EventContextGauge       EventType = "context_gauge"
	EventApprovalRequired   EventType = "approval_required"
	EventApprovalDecided    EventType = "approval_decided"
	EventSafetyBlock        EventType = "safety_block"
	EventSteer              EventType = "steer"
	EventCompacted          EventType = "compacted"
	EventWaiting            EventType = "waiting"
	EventResumed            EventType = "resumed"
	EventComplete           EventType = "complete"
)

// An Event is one thing that happened in a run.
type Event struct {
	Type  EventType `json:"type"`
	RunID string    `json:"run_id"`
	Time  time.Time `json:"time"`
	// Seq counts a run's stored events from 1. It is zero for live text.
	Seq int `json:"seq,omitzero"`

	// started and resumed
	Worker  string `json:"worker,omitzero"`
	Attempt int    `json:"attempt,omitzero"`

	// RequestID joins the events of one model call.
	RequestID string `json:"request_id,omitzero"`

	// Reason is a [DenialReason] in provider_denied, a [SteerKind] in steer, and words in safety_block
	// and approval_decided.
	Reason string `json:"reason,omitzero"`
	// Violation is in provider_denied, and in a provider_request_end whose bytes were not let out.
	Violation string `json:"violation,omitzero"`

	// provider_request and provider_request_end
	Purpose           Purpose         `json:"purpose,omitzero"`
	Provider          string          `json:"provider,omitzero"`
	Model             string          `json:"model,omitzero"`
	MaxOutputTokens   int             `json:"max_output_tokens,omitzero"`
	OmittedToolImages int             `json:"omitted_tool_images,omitzero"`
	ServedModel       string          `json:"served_model,omitzero"`
	Usage             *runtimes.Usage `json:"usage,omitzero"`
	LimitBreached     bool            `json:"limit_breached,omitzero"`
	Boundary          string          `json:"boundary,omitzero"`

	// Outcome is a call's in provider_request_end, and the run's in complete.
	Outcome EventOutcome `json:"outcome,omitzero"`

	// delta, reasoning, message and steer. Offset counts the bytes of this call's text that came before.
	Text   string `json:"text,omitzero"`
	Offset *int   `json:"offset,omitzero"`

	// tool_call_start and tool_call_done. Args is a JSON string if the model wrote no valid JSON.
	ID         string         `json:"id,omitzero"`
	Name       string         `json:"name,omitzero"`
	Args       jsontext.Value `json:"args,omitzero"`
	Result     *string        `json:"result,omitzero"`
	Error      string         `json:"error,omitzero"`
	DurationMS *int64         `json:"duration_ms,omitzero"`
	ChildRunID string         `json:"child_run_id,omitzero"`
	// Reused means that the result is that of an identical, earlier call.
	Reused       bool         `json:"reused,omitzero"`
	Capabilities []Capability `json:"capabilities,omitempty"`

	// approval_required, which has a tool call's ID, Name and Args too, and approval_decided
	ApprovalID string `json:"approval_id,omitzero"`
	Allow      *bool  `json:"allow,omitzero"`

	// waiting. Until is also when an approval expires.
	WaitingFor WaitKind  `json:"waiting_for,omitzero"`
	Until      time.Time `json:"until,omitzero"`

	// safety_block. Masked means that text was replaced, and not blocked.
	Surface Surface `json:"surface,omitzero"`
	Masked  bool    `json:"masked,omitzero"`

	// context_gauge. A compacted event has the ContextTokens that are left, by estimate.
	ContextTokens int `json:"context_tokens,omitzero"`
	ContextWindow int `json:"context_window,omitzero"`
	TotalTokens   int `json:"total_tokens,omitzero"`

	// Clipped means that text was cut so that the event fits in one NATS message.
	Clipped bool `json:"clipped,omitzero"`
}

// BoundaryStreamDispatch is where the provider_* events are taken: around the call to a runtime.
const BoundaryStreamDispatch = "stream-dispatch"

// Purpose says why a model was called.
type Purpose string

// The purposes of a model call.
const (
	PurposeMain     Purpose = "main"
	PurposeRetry    Purpose = "retry"
	PurposeFallback Purpose = "fallback"
	PurposeVision   Purpose = "vision"
	// PurposeSummary is for compaction, and PurposeGrace for the last words of a run that was stopped.
	PurposeSummary Purpose = "summary"
	PurposeGrace   Purpose = "grace"
)

// SteerKind says why the harness spoke to the model. After any but [SteerContinue], the model's next
// reply replaces its last.
type SteerKind string

// The kinds of steering.
const (
	// SteerContinue asks for the rest of a reply that the output limit cut off.
	SteerContinue     SteerKind = "continue"
	SteerToolLoop     SteerKind = "tool_loop"
	SteerStopHook     SteerKind = "stop_hook"
	SteerOutputSchema SteerKind = "output_schema"
)

// DenialReason says why a model was not called.
type DenialReason string

// The reasons for a denial.
const (
	DeniedByContract DenialReason = "contract-violation"
	DeniedByBudget   DenialReason = "budget"
	DeniedByAbort    DenialReason = "aborted"
)

// CallOutcome says how a model call ended.
type CallOutcome string

// The ways in which a model call ends.
const (
	CallCompleted CallOutcome = "completed"
	CallError     CallOutcome = "error"
	CallAborted   CallOutcome = "aborted"
	// CallLost means that the call's worker died.
	CallLost CallOutcome = "lost"
	// CallDenied is only in the ledger. A denied call has no provider_request_end.
	CallDenied CallOutcome = "denied"
)
