package journal

import (
	"cmp"
	"slices"
	"strings"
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

	// Spent is what the run took from its budget, and Workspace the state in which it left its files.
	Spent     flow.Budget `json:"spent"`
	Workspace string      `json:"workspace"`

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
	out.ParentRunID, out.ParentSession = s.Run.ParentRunID(), s.Run.ParentSession
	out.FinalText, out.Output, out.Error = cmp.Or(s.End.Text, out.FinalText), s.End.Output, s.End.Error
	out.TerminateReason = escalate(s.End.Reason, out.FinalText)
	out.Status = s.End.Reason.Kind.Status()
	out.HitLimit = out.Status == flow.StatusStopped
	out.Attempts, out.Iterations, out.ToolCallsMade = s.Attempts, s.Iterations, s.ToolCallsMade()
	if out.TotalTokens = out.TokenBreakdown.Total(); out.TotalTokens > 0 {
		out.EstimatedCost = new(s.cost)
	}
	if out.Status == flow.StatusCompleted {
		out.ToolCalls = s.HandedBack
	}
	return &Done{Outcome: out, At: at, EventSeq: s.events + 1, Spent: s.Spent, Workspace: s.Workspace}
}

// escalate marks a run that used up an allowance, and yet has something to show.
func escalate(reason flow.TerminateReason, finalText string) flow.TerminateReason {
	allowances := []flow.ReasonKind{flow.ReasonMaxIterations, flow.ReasonContextBudget, flow.ReasonMaxOutputTokens}
	if text := strings.TrimSpace(finalText); text != "" && slices.Contains(allowances, reason.Kind) {
		reason.Kind, reason.Reason, reason.PartialSummary = flow.ReasonPartialResult, string(reason.Kind), text
	}
	return reason
}
