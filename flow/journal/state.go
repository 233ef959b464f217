package journal

import (
	"strconv"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// State is all that the journal says about one run. Only [State.Apply] and [State.Recall] change it.
type State struct {
	Run *flow.Run

	// Holder is the worker that has claimed the run and not released it.
	Holder string
	// Attempts counts the claims on the run.
	Attempts int
	// Crashes counts the workers that were lost since the run last made progress.
	Crashes int
	// Setbacks are the model calls that failed or were denied since one last completed.
	Setbacks []Setback
	// Reply is the model's latest whole reply in this run, and Iterations how many there were.
	Reply      *runtimes.Result
	Iterations int
	// Call is the model call under way.
	Call *CallStart
	// Pending are the latest reply's tool calls that have no result yet, and Tool is set if the
	// first of them has started.
	Pending []runtimes.ToolCall
	Tool    *ToolStart
	// End is set once the run has ended.
	End *End

	conversation conversation
	ledger       []flow.LedgerEntry
	events       int
	began        time.Time
	cost         flow.Cost
	outcome      flow.Outcome
}

// NewState returns the state of a run that has not begun.
func NewState(run *flow.Run) *State { return &State{Run: run} }

// Begun reports whether the run's input is in the journal.
func (s *State) Begun() bool { return !s.began.IsZero() }

// Messages returns the session's conversation so far. The caller must not change it.
func (s *State) Messages() []runtimes.Message { return s.conversation.messages }

// RequestID returns the id of the latest model call.
func (s *State) RequestID() string { return s.Run.ID() + "-" + strconv.Itoa(len(s.ledger)) }

// IdempotencyKey returns the key of the first pending tool call, which is the same on every worker.
func (s *State) IdempotencyKey() string {
	return s.Run.Tenant + ":" + s.Run.ID() + ":" + strconv.Itoa(len(s.outcome.ToolTimeline)+1)
}

// Recall folds in a record of an earlier run in the session.
func (s *State) Recall(r *Record) { s.conversation.apply(r) }

// Apply folds in a record of this run, and appends the events that it stands for.
func (s *State) Apply(r *Record, events []flow.Event) []flow.Event {
	first := len(events)
	events = s.fold(r, events)
	for i := first; i < len(events); i++ {
		s.events++
		events[i].RunID, events[i].Time, events[i].Seq = s.Run.ID(), r.At.UTC(), s.events
	}
	return events
}

func (s *State) fold(r *Record, events []flow.Event) []flow.Event {
	s.conversation.apply(r)
	switch {
	case r.Input != nil:
		s.began = r.At
	case r.Claim != nil:
		return append(events, s.claimed(r.Claim))
	case r.Release:
		s.Holder = ""
	case r.Denial != nil:
		return append(events, s.denied(r.Denial, r.At))
	case r.CallStart != nil:
		return append(events, s.callStarted(r.CallStart, r.At))
	case r.CallEnd != nil:
		return s.callEnded(r.CallEnd, r.At, events)
	case r.ToolStart != nil:
		return append(events, s.toolStarted(r.ToolStart))
	case r.ToolEnd != nil:
		return append(events, s.toolEnded(r.ToolEnd))
	case r.End != nil:
		s.End, s.Holder = r.End, ""
		if s.Begun() {
			s.outcome.DurationMS = max(0, r.At.Sub(s.began).Milliseconds())
		}
	}
	return events
}

func (s *State) claimed(claim *Claim) flow.Event {
	if s.Holder != "" {
		s.Crashes++
	}
	s.Holder = claim.Worker
	s.Attempts++
	return flow.Event{Type: flow.EventStarted, Worker: claim.Worker, Attempt: s.Attempts}
}

// Interrupted returns the records that close what the run's last worker left open and that cannot
// simply be done again.
func (s *State) Interrupted() []Record {
	switch {
	case s.Call != nil:
		return []Record{{CallEnd: s.lostCall()}}
	case s.Tool != nil && !s.Tool.Repeatable:
		return []Record{{ToolEnd: UnknownOutcome(s.Tool.ID, "the worker was lost while the tool ran")}}
	}
	return nil
}

// Closing returns the records that end the run. Every tool call gets a result, since providers
// refuse a conversation in which one has none.
func (s *State) Closing(end End) []Record {
	var records []Record
	if s.Call != nil {
		records = append(records, Record{CallEnd: s.lostCall()})
	}
	for i, call := range s.Pending {
		result := NoResult(call.ID)
		if i > 0 || s.Tool == nil {
			records = append(records, Record{ToolStart: &ToolStart{ID: call.ID, Repeatable: true}})
		} else if s.Tool.Effect {
			result = UnknownOutcome(call.ID, "the run ended while the tool ran")
		}
		records = append(records, Record{ToolEnd: result})
	}
	return append(records, Record{End: &end})
}
