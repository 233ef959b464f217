package session

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
)

// next returns the session's first run after a place that has no outcome, or nil. If given, waiting
// is the turn's own run, known to have none.
func (t *Turn) next(ctx context.Context, after uint64, waiting *flow.Run) (*flow.Run, error) {
	if waiting != nil && waiting.Founds() {
		return waiting, nil
	}
	// The run that a session was made up for is not in its inbox, yet comes first.
	if founder, ok := flow.Founder(t.Run.Session); ok && after == 0 {
		run, err := t.unsettled(ctx, founder)
		if err != nil || run != nil && run.Founds() {
			return run, err
		}
	}
	for {
		runID, position, err := t.sessions.Store.NextEntry(ctx, t.key, after)
		if err != nil || position == 0 {
			return nil, err
		}
		if waiting != nil && position == t.place {
			return waiting, nil
		}
		after = position
		run, err := t.unsettled(ctx, runID)
		if err != nil {
			return nil, err
		}
		if run == nil {
			continue
		}
		if place, err := t.sessions.Store.Place(ctx, run); err != nil || place == position {
			return run, err
		}
	}
}

// unsettled returns a run if it exists, is in this session and has no outcome.
func (t *Turn) unsettled(ctx context.Context, runID string) (*flow.Run, error) {
	run, err := t.sessions.Store.Run(ctx, t.Run.Tenant, runID)
	if flow.HasCode(err, flow.CodeUnknownRun) {
		return nil, nil
	}
	if err != nil || run.Session != t.Run.Session {
		return nil, err
	}
	if done, err := t.sessions.Store.Done(ctx, run.Tenant, runID); err != nil || done != nil {
		return nil, err
	}
	return run, nil
}

// passOn wakes the run whose turn comes after head. The inbox is read only after the end of the
// last run is stored, so a submit that races with that end is seen here or finds the session free.
func (t *Turn) passOn(ctx context.Context) error {
	if t.head.Open {
		return nil
	}
	next, err := t.next(ctx, t.head.Place, nil)
	if err != nil || next == nil {
		return err
	}
	return t.sessions.Store.Wake(ctx, next)
}
