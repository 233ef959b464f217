// Package journal defines what a session's journal holds, and folds it into a run's state.
//
// The fold does no I/O and runs no user code. A live run and a resumed one get their state, their
// events and their outcome from the same [State.Apply], so they cannot disagree.
//
// These types are a stored format: a field may be added, but none may change its name or meaning.
package journal

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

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
	Holder string `json:"holder"`
	Wakeup uint64 `json:"wakeup"`
	// Wait is set while Run is parked.
	Wait *Wait `json:"wait"`
	// Base is the entry with the latest compaction. A later run needs nothing before it.
	Base    uint64   `json:"base"`
	Records []Record `json:"records"`

	// Seq is where the entry is in the store. Reading an entry sets it.
	Seq uint64 `json:"-"`
}

// Restated returns an entry with no records that leaves a closed session as e does.
func (e *Entry) Restated() *Entry { return &Entry{Run: e.Run, Place: e.Place, Base: e.Base} }

// A Record is one fact about a run. Exactly one field besides At is set.
type Record struct {
	At time.Time `json:"at"`

	Input      flow.Input     `json:"input"`
	Claim      *Claim         `json:"claim"`
	Release    bool           `json:"release"`
	Denial     *Denial        `json:"denial"`
	CallStart  *CallStart     `json:"call_start"`
	CallEnd    *CallEnd       `json:"call_end"`
	ToolStart  *ToolStart     `json:"tool_start"`
	ToolEnd    *ToolEnd       `json:"tool_end"`
	Park       *Wait          `json:"park"`
	Approval   *Approval      `json:"approval"`
	Decision   *flow.Decision `json:"decision"`
	Finding    *Finding       `json:"finding"`
	Steer      *Steer         `json:"steer"`
	Compaction *Compaction    `json:"compaction"`
	// Workspace names the new state of the session's files.
	Workspace *string `json:"workspace"`
	// Stop says that the run will end for this reason, after its grace turn.
	Stop *flow.TerminateReason `json:"stop"`
	End  *End                  `json:"end"`
}

// A Claim says that a worker has taken the run up.
type Claim struct {
	Worker string `json:"worker"`
	// Worked is how long earlier workers had the run.
	Worked time.Duration `json:"worked"`
}

// A Wait is what a parked run needs in order to go on: a decision on any of the approvals, the
// outcomes of all the children, or the time to come.
type Wait struct {
	For       flow.WaitKind `json:"for"`
	Approvals []string      `json:"approvals"`
	Children  []string      `json:"children"`
	Until     time.Time     `json:"until"`
}

// A Steer is the harness's answer to the model's latest reply.
type Steer struct {
	Kind flow.SteerKind `json:"kind"`
	// Reason is a verifier's.
	Reason string `json:"reason"`
	// Text is what the model is told: as the result of each of the reply's tool calls, which are not
	// run, or in a message if it has none.
	Text string `json:"text"`
}

// A Compaction replaces what the model is shown of a session. It holds all that later runs need of
// the records before it, so that they need not read those.
type Compaction struct {
	Messages []runtimes.Message `json:"messages"`
	// Input bounds the run's input among them.
	Input Span `json:"input"`
	// Tokens is their size, by estimate.
	Tokens    int    `json:"tokens"`
	Excerpts  bool   `json:"excerpts"`
	Workspace string `json:"workspace"`
}

// A Span is the messages from Start up to End.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// An End decides a run's outcome.
type End struct {
	Reason flow.TerminateReason `json:"reason"`
	Error  *flow.Error          `json:"error"`
	// Text is an answer that no model gave. Without it, the answer is the model's last reply.
	Text string `json:"text"`
	// Output is the answer as the value that fits the run's output schema.
	Output jsontext.Value `json:"output"`
}

// Ending returns the end of a run that has nothing to add to its reason.
func Ending(kind flow.ReasonKind) End { return End{Reason: flow.TerminateReason{Kind: kind}} }

// Failure returns the end of a failed run.
func Failure(err *flow.Error) End {
	return End{Reason: flow.TerminateReason{Kind: flow.ReasonFailed}, Error: err}
}
