package journal

import (
	"time"

	"github.com/flowfleet/flowfleet/flow"
)

// Done is a run's stored outcome. It repeats what the journal decided, where it is quick to find.
type Done struct {
	Outcome flow.Outcome `json:"outcome"`
	At      time.Time    `json:"at"`
	// EventSeq is the seq of the run's complete event.
	EventSeq int `json:"event_seq"`
	// Wakeup is the wake-up in whose turn this was written. If that one comes back, the outcome may
	// not have been announced.
	Wakeup uint64 `json:"wakeup"`

	// Seq is the outcome's position in the feed. Reading it sets it.
	Seq uint64 `json:"-"`
}

// Event returns the run's last event.
func (d *Done) Event() flow.Event {
	return flow.Event{
		Type:    flow.EventComplete,
		RunID:   d.Outcome.RunID,
		Time:    d.At.UTC(),
		Seq:     d.EventSeq,
		Outcome: flow.EventOutcome{Run: &d.Outcome},
	}
}

// Done returns the outcome of a run that has ended.
func (s *State) Done(at time.Time) *Done {
	out := s.outcome
	out.RunID, out.Session, out.Metadata = s.Run.ID(), s.Run.Session, s.Run.Request.Metadata
	out.TerminateReason, out.Error = s.End.Reason, s.End.Error
	out.Status = s.End.Reason.Kind.Status()
	out.HitLimit = out.Status == flow.StatusStopped
	out.Attempts, out.Iterations, out.ToolCallsMade = s.Attempts, s.Iterations, len(out.ToolTimeline)
	out.TotalTokens = out.TokenBreakdown.Total()
	if out.TotalTokens > 0 {
		out.EstimatedCost = new(s.cost)
	}
	if s.End.Text != "" {
		out.FinalText = s.End.Text
	}
	return &Done{Outcome: out, At: at, EventSeq: s.events + 1}
}
