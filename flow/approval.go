package flow

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// WaitKind says what a run is waiting for. It holds no worker meanwhile.
type WaitKind string

// What a run can wait for.
const (
	WaitApproval WaitKind = "approval"
	WaitSubagent WaitKind = "subagent"
	WaitBudget   WaitKind = "budget"
	// WaitProvider is for the next try at a model call.
	WaitProvider WaitKind = "provider"
)

// An Approval is a tool call that waits for a decision.
type Approval struct {
	// RunID is of the run that made the call, which may be a subagent's.
	RunID      string         `json:"run_id"`
	ApprovalID string         `json:"approval_id"`
	Name       string         `json:"name"`
	Args       jsontext.Value `json:"args"`
	Expires    time.Time      `json:"expires"`
}

// MaxReasonBytes bounds the reason for a decision.
const MaxReasonBytes = 8 << 10

// An ApproveRequest decides an approval.
type ApproveRequest struct {
	RunID      string `json:"run_id"`
	ApprovalID string `json:"approval_id"`
	// Allow is required, since a decision cannot be taken back.
	Allow *bool `json:"allow"`
	// Reason is shown to the model if the call is denied.
	Reason string `json:"reason,omitempty"`
}

// A Decision is what was first decided about an approval.
type Decision struct {
	RunID      string `json:"run_id"`
	ApprovalID string `json:"approval_id"`
	Allow      bool   `json:"allow"`
	Reason     string `json:"reason,omitempty"`
	// Duplicate means that the decision is an earlier one, which stands.
	Duplicate bool `json:"duplicate"`
}
