package flow

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/contract"
)

// A Run is an accepted request with all that the coordinator resolved for it. It never changes,
// so a run keeps its flow whatever happens to the config.
type Run struct {
	Tenant  string  `json:"tenant"`
	Request Request `json:"request"`
	Session string  `json:"session"`
	Flow    Spec    `json:"flow"`
	// Agent has the request's overrides applied.
	Agent AgentDef `json:"agent"`
	// Contracts are the tenant's, the agent's and the request's. Each worker adds its own.
	Contracts []contract.Policy `json:"contracts,omitempty"`

	// Delegates holds the agents that the run and its subagents may give tasks to, with their flows.
	Delegates *Delegates `json:"delegates,omitempty"`
	// Parent is set for a subagent's run.
	Parent *Parent `json:"parent,omitempty"`
	// ParentSession is the session that the run's own is a child of.
	ParentSession string `json:"parent_session,omitempty"`
	// Blocked is why a guardrail blocked the input, which has been dropped.
	Blocked string `json:"blocked,omitempty"`
	// Uploads are the refs that the request named. They are erased with the run.
	Uploads []string `json:"uploads,omitempty"`
	// Capped means that the tenant has a MaxConcurrent, so all the run's wake-ups take the one queue that enforces it.
	Capped bool `json:"capped,omitempty"`

	Accepted time.Time `json:"accepted"`
	Trace    Trace     `json:"trace"`
	// Msgpack means that the request came as MessagePack, so events and the outcome go as that too.
	Msgpack bool `json:"msgpack,omitzero"`

	// Seq is where the run is in the store. Reading a run sets it.
	Seq uint64 `json:"-"`
}

// A Parent is the run that started a subagent.
type Parent struct {
	RunID string `json:"run_id"`
	// Depth is 1 for the subagent of a run that a caller started.
	Depth int `json:"depth"`
	// Workspace is the state of the parent's, from which the subagent's starts.
	Workspace string `json:"workspace,omitempty"`
}

// ParentRunID returns the id of the run that started this one, or "".
func (r *Run) ParentRunID() string {
	if r.Parent == nil {
		return ""
	}
	return r.Parent.RunID
}

// Depth returns how many runs are above this one.
func (r *Run) Depth() int {
	if r.Parent == nil {
		return 0
	}
	return r.Parent.Depth
}

// Trace is a W3C trace context.
type Trace struct {
	Parent string `json:"parent"`
	State  string `json:"state,omitempty"`
}

// ID returns the run's id.
func (r *Run) ID() string { return r.Request.RunID }

// NewRunID makes up a run id.
func NewRunID() string { return strings.ToLower(rand.Text()[:20]) }

// Founds reports whether the run's session was made up for it, so that no run can be ahead of it.
func (r *Run) Founds() bool { return r.Session != r.Request.Session }

// A made-up session names its first run. Later requests may continue it, even before that run has
// started, and the name is how they know whom to wait for.
const foundedPrefix = "run:"

func foundSession(runID string) string {
	return foundedPrefix + runID + ":" + strings.ToLower(rand.Text()[:12])
}

// Founder returns the id of the run that a session seems to have been made up for.
func Founder(session string) (runID string, ok bool) {
	rest, founded := strings.CutPrefix(session, foundedPrefix)
	runID, _, _ = strings.Cut(rest, ":")
	return runID, founded && CheckRunID(runID) == nil
}
