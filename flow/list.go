package flow

import "time"

// MaxListLimit is the most runs that one page can list.
const MaxListLimit = 500

// A ListQuery asks for runs, newest first. After is the Next of the page before.
type ListQuery struct {
	After uint64 `json:"after,omitzero"`
	Limit int    `json:"limit,omitzero"`
}

// A ListPage holds runs, newest first.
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
	Session  string    `json:"session"`
	Accepted time.Time `json:"accepted"`
	// ParentRunID is set for a subagent's run.
	ParentRunID string `json:"parent_run_id,omitempty"`
}
