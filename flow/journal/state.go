package journal

import (
	"strconv"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// State is all that the journal says about one run. Only [State.Apply] and [State.Recall] change it.
type State struct {
	Run          *flow.Run
	Conversation Conversation
	// Workspace names the state of the session's files. WorkspaceSaved means that this run stored it.
	Workspace      string
	WorkspaceSaved bool

	// Holder is the worker that has claimed the run and not released it. Wait is set while it is parked.
	Holder string
	Wait   *Wait
	// Attempts counts the claims on the run, except those that follow a wait.
	Attempts int
	// Crashes counts the workers that were lost since the run last made progress.
	Crashes int
	// Worked is how long workers have had the run, up to its latest record.
	Worked time.Duration
	// Spent is what counts against the run's budget: estimates too, and its subagents.
	Spent flow.Budget

	// Call is the model call under way.
	Call *CallStart
	// Setbacks are the tries at the next reply that failed or were denied.
	Setbacks []Setback
	// Overflows counts the tries at it that were too long. Overflow is the last, until a compaction follows.
	Overflows int
	Overflow  *Setback
	// Compacted means that there has been a compaction since the latest reply.
	Compacted bool
	// Summary is what a model wrote for the next compaction, and SummarySetbacks the tries that failed.
	Summary         *string
	SummarySetbacks []Setback

	// Reply is the model's latest in this run. Iterations counts those that had something in them,
	// where a reply and its continuations are one.
	Reply      *Reply
	Iterations int
	Streaks    Streaks
	// Batch are the latest reply's tool calls, except for those HandedBack to the caller.
	Batch      []*ToolCall
	HandedBack []runtimes.ToolCall
	// Recent are the latest tool calls, with each reply's duplicates counted once.
	Recent []CallKey

	// Stopping is why the run is about to end, and Graced means that it has had its grace turn.
	Stopping *flow.TerminateReason
	Graced   bool
	// End is set once the run has ended.
	End *End

	byID     map[string]*ToolCall
	pending  int
	reusable map[CallKey]*ToolEnd
	ledger   []flow.LedgerEntry
	events   int
	// latest is the time of the latest record.
	began, latest time.Time
	cost          flow.Cost
	outcome       flow.Outcome
}

// NewState returns the state of a run that has not begun.
func NewState(run *flow.Run) *State {
	s := &State{Run: run}
	if run.Parent != nil {
		s.Workspace = run.Parent.Workspace
	}
	return s
}

// Next returns the state of a later run in the session, once this one has ended. It takes over the conversation.
func (s *State) Next(run *flow.Run) *State {
	return &State{Run: run, Conversation: s.Conversation, Workspace: s.Workspace}
}

// Begun reports whether the run has a record in the journal.
func (s *State) Begun() bool { return !s.began.IsZero() }

// Messages returns what the model is shown of the session. The caller must not change it.
func (s *State) Messages() []runtimes.Message { return s.Conversation.Messages }

// RequestID returns the id of the latest model call.
func (s *State) RequestID() string { return s.Run.ID() + "-" + strconv.Itoa(len(s.ledger)) }

// Recall folds in a record of an earlier run in the session.
func (s *State) Recall(r *Record) {
	s.Conversation.apply(r)
	if r.Workspace != nil {
		s.Workspace = *r.Workspace
	} else if r.Compaction != nil {
		s.Workspace = r.Compaction.Workspace
	}
}

// Apply folds in a record of this run, and appends the events that it stands for.
func (s *State) Apply(r *Record, events []flow.Event) []flow.Event {
	if s.Recall(r); s.Holder != "" {
		s.Worked += max(0, r.At.Sub(s.latest))
	}
	if s.latest = r.At; s.began.IsZero() {
		s.began = r.At
	}
	first := len(events)
	events = s.fold(r, events)
	for i := first; i < len(events); i++ {
		s.events++
		events[i].RunID, events[i].Time, events[i].Seq = s.Run.ID(), r.At.UTC(), s.events
	}
	return events
}

func (s *State) fold(r *Record, events []flow.Event) []flow.Event {
	switch {
	case r.Claim != nil:
		return append(events, s.claimed(r.Claim))
	case r.Release:
		s.Holder = ""
	case r.Park != nil:
		s.Holder, s.Wait = "", r.Park
		return append(events, flow.Event{Type: flow.EventWaiting, WaitingFor: r.Park.For, Until: r.Park.Until.UTC()})
	case r.Denial != nil:
		return append(events, s.denied(r.Denial, r.At))
	case r.CallStart != nil:
		return append(events, s.callStarted(r.CallStart, r.At))
	case r.CallEnd != nil:
		return s.callEnded(r.CallEnd, r.At, events)
	case r.Steer != nil:
		return append(events, s.steered(r.Steer))
	case r.Finding != nil:
		return append(events, r.Finding.event())
	case r.Approval != nil:
		return append(events, s.approvalAsked(r.Approval))
	case r.Decision != nil:
		return append(events, s.approvalDecided(r.Decision))
	case r.ToolStart != nil:
		return append(events, s.toolStarted(r.ToolStart))
	case r.ToolEnd != nil:
		return s.toolEnded(r.ToolEnd, events)
	case r.Workspace != nil:
		s.WorkspaceSaved = true
	case r.Compaction != nil:
		s.Summary, s.SummarySetbacks, s.Overflow, s.reusable, s.Compacted = nil, nil, nil, nil, true
		return append(events, flow.Event{Type: flow.EventCompacted, ContextTokens: r.Compaction.Tokens})
	case r.Stop != nil:
		s.Stopping = r.Stop
	case r.End != nil:
		s.End, s.Holder, s.Wait = r.End, "", nil
		s.outcome.DurationMS = max(0, r.At.Sub(s.began).Milliseconds())
	}
	return events
}

func (s *State) claimed(claim *Claim) flow.Event {
	if s.Holder != "" {
		s.Crashes++
	}
	event := flow.Event{Type: flow.EventResumed, Worker: claim.Worker}
	if s.Wait == nil {
		s.Attempts++
		event.Type = flow.EventStarted
	}
	s.Holder, s.Wait, s.Worked, event.Attempt = claim.Worker, nil, claim.Worked, s.Attempts
	return event
}
