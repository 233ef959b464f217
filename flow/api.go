package flow

import "github.com/flowfleet/flowfleet/runtimes"

// Verb is the last token of an API subject, fleet.api.<tenant>.<verb>.
type Verb string

// The verbs of the API, with the body and the reply of each.
const (
	VerbSubmit     Verb = "submit"     // Request, Receipt
	VerbRun        Verb = "run"        // Request, Outcome
	VerbGet        Verb = "get"        // RunRef, Outcome or RunStatus
	VerbAnswer     Verb = "answer"     // AnswerQuery, AnswerPage
	VerbCancel     Verb = "cancel"     // RunRef, RunStatus
	VerbEvents     Verb = "events"     // EventsQuery, EventsPage
	VerbOutcomes   Verb = "outcomes"   // OutcomesQuery, OutcomesPage
	VerbList       Verb = "list"       // ListQuery, ListPage
	VerbTranscript Verb = "transcript" // TranscriptQuery, TranscriptPage
	VerbAudit      Verb = "audit"      // AuditQuery, AuditPage
	VerbWorkers    Verb = "workers"    // nothing, WorkerList
	VerbAgents     Verb = "agents"     // nothing, Directory
	VerbApprove    Verb = "approve"    // ApproveRequest, Decision
	VerbFiles      Verb = "files"      // FilesQuery, FilesPage
	VerbUsage      Verb = "usage"      // UsageQuery, UsageReport
	VerbDelete     Verb = "delete"     // DeleteRequest, Deletion
	VerbBlobPut    Verb = "blob_put"   // BlobChunk, Blob
	VerbBlobGet    Verb = "blob_get"   // BlobQuery, BlobPage
)

// A Refusal is the reply to a call that the coordinator did not carry out.
type Refusal struct {
	Error *Error `json:"error"`
}

// A Receipt says that a run is stored.
type Receipt struct {
	RunID   string `json:"run_id"`
	Session string `json:"session"`
	// Events and Outcome are the run's live subjects.
	Events  string `json:"events"`
	Outcome string `json:"outcome"`
	// Duplicate means that the run was stored by an earlier request.
	Duplicate bool `json:"duplicate"`
}

// A RunRef names a run.
type RunRef struct {
	RunID string `json:"run_id"`
}

// A RunStatus says where a run stands.
type RunStatus struct {
	RunID  string `json:"run_id"`
	Status Status `json:"status"`
	// WaitingFor is set with [StatusWaiting]. Approvals are the undecided ones, with those of its subagents.
	WaitingFor WaitKind   `json:"waiting_for,omitempty"`
	Approvals  []Approval `json:"approvals,omitempty"`
	// Clipped means that approvals, or their arguments, were left out to fit one NATS message.
	Clipped bool `json:"clipped,omitzero"`
}

// An AnswerQuery asks for a run's final text from a byte offset, for when its outcome is clipped.
type AnswerQuery struct {
	RunID string `json:"run_id"`
	After int    `json:"after,omitzero"`
}

// An AnswerPage holds a piece of a final text.
type AnswerPage struct {
	Text string `json:"text"`
	Next int    `json:"next"`
	More bool   `json:"more"`
	// Structured means that the whole text, without any code fence, is the outcome's output.
	Structured bool `json:"structured,omitzero"`
}

// An EventsQuery asks for a run's stored events with a seq above After.
type EventsQuery struct {
	RunID string `json:"run_id"`
	After int    `json:"after,omitzero"`
}

// An EventsPage holds stored events. The last page ends with the text so far of a reply in
// progress, as a delta at offset 0.
type EventsPage struct {
	Events []Event `json:"events"`
	More   bool    `json:"more"`
}

// An OutcomesQuery asks for the outcomes after a position in the feed. Zero is its start.
type OutcomesQuery struct {
	After uint64 `json:"after,omitzero"`
}

// An OutcomesPage holds outcomes in order of completion, and the position to ask from next.
type OutcomesPage struct {
	Outcomes []Outcome `json:"outcomes"`
	Next     uint64    `json:"next"`
}

// A TranscriptQuery asks for a session's messages, skipping the first After. Given a run in place
// of a session, it asks for that run's session up to the end of that run.
type TranscriptQuery struct {
	RunID   string `json:"run_id,omitempty"`
	Session string `json:"session,omitempty"`
	After   int    `json:"after,omitzero"`
}

// A TranscriptPage holds messages, oldest first.
type TranscriptPage struct {
	Session  string              `json:"session"`
	Messages []TranscriptMessage `json:"messages"`
	Next     int                 `json:"next"`
	More     bool                `json:"more"`
}

// A TranscriptMessage is a message and the run that added it.
type TranscriptMessage struct {
	RunID string `json:"run_id"`
	runtimes.Message
	// Incomplete marks the start of a reply that a cancel cut short.
	Incomplete bool `json:"incomplete,omitzero"`
	// Clipped means that text was cut so that the message fits in one NATS message.
	Clipped bool `json:"clipped,omitzero"`
}

// A Directory lists what a tenant may run.
type Directory struct {
	Agents []AgentInfo `json:"agents"`
	Flows  []string    `json:"flows"`
	// Models are those that may be called directly.
	Models []string `json:"models"`
}

// AgentInfo is what a tenant may know of an agent.
type AgentInfo struct {
	ID          string `json:"id"`
	Description string `json:"description,omitempty"`
	Model       string `json:"model"`
}
