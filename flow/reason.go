package flow

// A TerminateReason says which exit a run took. Which fields are set depends on its kind.
type TerminateReason struct {
	Kind ReasonKind `json:"kind"`
	// Reason is the words of a hook, a verifier or a guardrail, or the kind of limit behind a partial result.
	Reason         string `json:"reason,omitempty"`
	PartialSummary string `json:"partial_summary,omitempty"`
	// Used counts iterations, Consecutive failed turns, and Vetos vetoed replies.
	Used        int   `json:"used,omitzero"`
	Consecutive int   `json:"consecutive,omitzero"`
	Vetos       int   `json:"vetos,omitzero"`
	Phase       Phase `json:"phase,omitempty"`
	ElapsedMS   int64 `json:"elapsed_ms,omitzero"`
}

// Phase is the part of a turn that took too long. Tools have timeouts of their own.
type Phase string

// The phases that have a deadline.
const (
	PhaseThink   Phase = "think"
	PhaseCompact Phase = "compact"
)

// ReasonKind is the kind of a [TerminateReason].
type ReasonKind string

// The exits of a run. docs/harness.md gives the trigger of each.
const (
	ReasonCompleted ReasonKind = "completed"
	ReasonCancelled ReasonKind = "cancelled"
	ReasonFailed    ReasonKind = "failed"

	ReasonMaxIterations   ReasonKind = "hit_max_iterations"
	ReasonMaxOutputTokens ReasonKind = "max_output_tokens_exhausted"
	ReasonContextBudget   ReasonKind = "context_budget_exhausted"
	// ReasonPartialResult stands for one of the three above, when the run has some text to show.
	ReasonPartialResult ReasonKind = "budget_exhausted_partial_result"

	ReasonReactiveCompact ReasonKind = "reactive_compact_exhausted"
	ReasonStall           ReasonKind = "stall_timeout"
	ReasonTurnTimeout     ReasonKind = "turn_timeout"
	ReasonTimeout         ReasonKind = "timeout"
	ReasonBudget          ReasonKind = "budget_exhausted"
	ReasonFailureCap      ReasonKind = "consecutive_failure_cap"
	ReasonVeto            ReasonKind = "verifier_veto"
	ReasonStopHook        ReasonKind = "stop_hook_halt"
	ReasonToolLoop        ReasonKind = "tool_loop"
	ReasonEmptyResponse   ReasonKind = "empty_response_exhausted"
	ReasonRefusal         ReasonKind = "model_refusal"
	ReasonInputBlocked    ReasonKind = "input_blocked"
	ReasonOutputBlocked   ReasonKind = "output_blocked"
)

// Status returns the status of a run that ends this way.
func (k ReasonKind) Status() Status {
	switch k {
	case ReasonCompleted:
		return StatusCompleted
	case ReasonCancelled:
		return StatusCancelled
	case ReasonFailed:
		return StatusFailed
	default:
		return StatusStopped
	}
}
