package flow

import (
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
)

// MaxListLimit is the most runs that one page can list.
const MaxListLimit = 500

// A ListQuery asks for runs, newest first. After is the Next of the page before, with the same filters.
type ListQuery struct {
	After uint64 `json:"after,omitzero"`
	Limit int    `json:"limit,omitzero"`

	// A run must match every filter that is set. With a Status that is over and no other, the
	// order is that of completion.
	Status  Status `json:"status,omitempty"`
	AgentID string `json:"agent_id,omitempty"`
	FlowID  string `json:"flow_id,omitempty"`
	Session string `json:"session,omitempty"`
	RunID   string `json:"run_id,omitempty"`
}

// Validate checks the limit and the status.
func (q *ListQuery) Validate() error {
	statuses := []Status{"", StatusQueued, StatusRunning, StatusWaiting, StatusCompleted, StatusStopped, StatusCancelled, StatusFailed}
	switch {
	case q.Limit < 0 || q.Limit > MaxListLimit:
		return Errorf(CodeInvalidRequest, "limit must be from 1 to %d", MaxListLimit)
	case !slices.Contains(statuses, q.Status):
		return Errorf(CodeInvalidRequest, "status must be queued, running, waiting, completed, stopped, cancelled or failed, not %.64q", q.Status)
	case q.RunID != "":
		return CheckRunID(q.RunID)
	}
	return nil
}

// Admits reports whether a run passes the filters other than Status.
func (q *ListQuery) Admits(run *Run) bool {
	return (q.AgentID == "" || q.AgentID == run.Agent.ID) &&
		(q.FlowID == "" || q.FlowID == run.Flow.ID) &&
		(q.Session == "" || q.Session == run.Session)
}

// A ListPage holds runs, newest first. The search for one page is bounded, so with filters it can
// be short or empty, and still have More.
type ListPage struct {
	Runs []RunSummary `json:"runs"`
	Next uint64       `json:"next"`
	More bool         `json:"more"`
}

// A RunSummary is one row of a list of runs.
type RunSummary struct {
	RunID    string    `json:"run_id"`
	Status   Status    `json:"status"`
	AgentID  string    `json:"agent_id"`
	FlowID   string    `json:"flow_id,omitempty"`
	Model    string    `json:"model"`
	Session  string    `json:"session"`
	Accepted time.Time `json:"accepted"`
	// ParentRunID is set for a subagent's run.
	ParentRunID string `json:"parent_run_id,omitempty"`
	// Input is the start of the last message from the user.
	Input string `json:"input"`

	// These come from the outcome.
	TotalTokens   *int   `json:"total_tokens,omitzero"`
	EstimatedCost *Cost  `json:"estimated_cost,omitzero"`
	DurationMS    *int64 `json:"duration_ms,omitzero"`
}

// Summarize returns a run's row, with all of its input's text. The outcome is nil if there is none yet.
func Summarize(run *Run, status Status, outcome *Outcome) RunSummary {
	row := RunSummary{
		RunID: run.ID(), Status: status, AgentID: run.Agent.ID, FlowID: run.Flow.ID, Model: run.Agent.Model.String(),
		Session: run.Session, Accepted: run.Accepted.UTC(), ParentRunID: run.ParentRunID(),
	}
	for _, message := range slices.Backward(run.Request.Input) {
		if message.Role == runtimes.RoleUser {
			row.Input = message.Content.String()
			break
		}
	}
	if outcome != nil {
		row.TotalTokens, row.EstimatedCost, row.DurationMS = new(outcome.TotalTokens), outcome.EstimatedCost, new(outcome.DurationMS)
	}
	return row
}

// Clip returns a row with less of its input.
func (s RunSummary) Clip(maxBytes int) RunSummary {
	if len(s.Input) > maxBytes {
		s.Input = Clip(s.Input, maxBytes) + "…"
	}
	return s
}
