package session

import (
	"context"
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

const (
	// childPoll is how often a run that is ending looks whether its subagent has stopped.
	childPoll = 10 * time.Millisecond
	// maxLastWords bounds what is kept of the answer of a subagent that was stopped.
	maxLastWords = 4 << 10
)

// stopChildren cancels the subagents of a run that is ending, and waits for them. So no run outlives
// its parent, and the parent's outcome counts all that they used.
func (w *Writer) stopChildren(ctx context.Context, reason flow.ReasonKind) error {
	open := slices.DeleteFunc(slices.Clone(w.state.Batch), func(c *journal.ToolCall) bool {
		return c.Start == nil || c.Start.Child == "" || c.End != nil
	})
	if len(open) == 0 {
		return nil
	}
	// A deposed writer must leave them be. A cancel holds whoever has the run, and those who carry it
	// out side by side would only keep fencing each other.
	if reason != flow.ReasonCancelled {
		if err := w.confirm(ctx); err != nil {
			return err
		}
	}
	sessions, tenant := w.turn.sessions, w.turn.Run.Tenant
	for _, call := range open { // even one that does not exist: a frozen worker may yet start it
		if err := sessions.signalCancel(ctx, tenant, call.Start.Child); err != nil {
			return err
		}
	}
	for _, call := range open {
		done, err := sessions.awaitCancelled(ctx, tenant, call.Start.Child)
		if err != nil {
			return err
		}
		if done != nil {
			end := journal.ChildResult(call.ID, done)
			end.Text = flow.Clip(end.Text, maxLastWords)
			w.Add(journal.Record{ToolEnd: end})
		}
	}
	return nil
}

// awaitCancelled sees a stored cancel through, and returns the outcome, or nil if there is no such run.
func (s *Sessions) awaitCancelled(ctx context.Context, tenant, runID string) (*journal.Done, error) {
	run, err := s.Store.Run(ctx, tenant, runID)
	if flow.HasCode(err, flow.CodeUnknownRun) {
		return nil, nil
	}
	for pause := childPoll; err == nil; pause = min(2*pause, time.Second) {
		turn := s.Turn(run, 0, false)
		turn.Cancelled = true
		var verdict Verdict
		if verdict, err = turn.Decide(ctx); err == nil && verdict == Done {
			return s.Store.Done(ctx, tenant, runID)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, err
}
