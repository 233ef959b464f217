package flow

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// An Outcome (the FlowOutcome) is how a run ended. Every accepted run gets exactly one.
type Outcome struct {
	RunID           string          `json:"run_id"`
	Session         string          `json:"session"`
	Status          Status          `json:"status"`
	FinalText       string          `json:"final_text"`
	Error           *Error          `json:"error,omitzero"`
	TerminateReason TerminateReason `json:"terminate_reason"`
	HitLimit        bool            `json:"hit_limit"`

	// Output is the answer as the value that fits the run's output schema.
	Output jsontext.Value `json:"output,omitzero"`
	// ToolCalls are the calls to the request's own tools, for the caller to run.
	ToolCalls     []runtimes.ToolCall `json:"tool_calls,omitempty"`
	ParentRunID   string              `json:"parent_run_id,omitempty"`
	ParentSession string              `json:"parent_session,omitempty"`

	// Attempts counts the workers that took the run up: one, plus takeovers and handovers.
	Attempts      int              `json:"attempts"`
	Iterations    int              `json:"iterations"`
	ToolCallsMade int              `json:"tool_calls_made"`
	ToolTimeline  []ToolInvocation `json:"tool_timeline"`
	DurationMS    int64            `json:"duration_ms"`

	TotalTokens    int            `json:"total_tokens"`
	TokenBreakdown runtimes.Usage `json:"token_breakdown"`
	EstimatedCost  *Cost          `json:"estimated_cost,omitzero"`
	ContextTokens  int            `json:"context_tokens"`
	// ContextWindow is zero if the config does not give it.
	ContextWindow int `json:"context_window"`

	ServingProvider string               `json:"serving_provider,omitempty"`
	ServingModel    string               `json:"serving_model,omitempty"`
	ModelSource     runtimes.ModelSource `json:"model_source,omitempty"`

	// Warnings name the settings that a runtime could not carry out as asked.
	Warnings []string          `json:"warnings,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Clipped means that text or the timeline was cut so that the outcome fits in one NATS message.
	Clipped bool `json:"clipped,omitzero"`
}

// Status is where a run stands.
type Status string

// The statuses of a run. An outcome has one of the last four.
const (
	StatusQueued    Status = "queued"
	StatusRunning   Status = "running"
	StatusWaiting   Status = "waiting"
	StatusCompleted Status = "completed"
	// StatusStopped means that a limit or a guard ended the run.
	StatusStopped   Status = "stopped"
	StatusCancelled Status = "cancelled"
	StatusFailed    Status = "failed"
)

// Over reports whether a run with this status has its outcome.
func (s Status) Over() bool { return s != StatusQueued && s != StatusRunning && s != StatusWaiting }

// A ToolInvocation is one line of a run's tool timeline.
type ToolInvocation struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	DurationMS int64  `json:"duration_ms"`
	Success    bool   `json:"success"`
	Error      string `json:"error,omitempty"`
	// ChildRunID is the run of a subagent.
	ChildRunID string `json:"child_run_id,omitempty"`
}

// OutcomeUnknown is the error of a tool that was interrupted and may have had its effect.
const OutcomeUnknown = "outcome_unknown"

// A Cost is what the provider reported, or else an estimate from the model's prices.
type Cost struct {
	USD    float64    `json:"usd"`
	Status CostStatus `json:"status"`
}

// CostStatus says how much of a [Cost] is known.
type CostStatus string

// The statuses of a cost.
const (
	CostComplete CostStatus = "complete"
	// CostPartial means that some tokens had no price, so the cost is a lower bound.
	CostPartial CostStatus = "partial_missing_price"
	CostUnknown CostStatus = "unknown"
)

// Plus returns the sum of two costs. The zero Cost adds nothing.
func (c Cost) Plus(d Cost) Cost {
	sum := Cost{USD: c.USD + d.USD, Status: CostPartial}
	switch {
	case c.Status == "":
		sum.Status = d.Status
	case d.Status == "" || d.Status == c.Status:
		sum.Status = c.Status
	}
	return sum
}
