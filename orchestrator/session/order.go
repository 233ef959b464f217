package session

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
)

// skipsWorthSaving is how many inbox entries may be passed over again and again, before an append
// that spares the next reader is the cheaper way.
const skipsWorthSaving = 4

// next returns the session's first run after the head that has no outcome, or nil. No run may be
// open. If given, waiting is the turn's own run, known to have no outcome.
func (t *Turn) next(ctx context.Context, waiting *flow.Run) (*flow.Run, error) {
	if waiting != nil && waiting.Founds() {
		return waiting, nil
	}
	// The run that a session was made up for is not in its inbox, yet comes first.
	if founder, ok := flow.Founder(t.Run.Session); ok && t.head.Place == 0 {
		run, err := t.unsettled(ctx, founder)
		if err != nil || run != nil && run.Founds() {
			return run, err
		}
	}
	for passed, skips := t.head.Place, 0; ; skips++ {
		runID, position, err := t.sessions.Store.NextEntry(ctx, t.key, passed)
		if waiting != nil && position == t.place {
			return waiting, nil
		}
		var run *flow.Run
		if position != 0 {
			run, err = t.entered(ctx, runID, position)
		}
		if err != nil {
			return nil, err
		}
		if position != 0 && run == nil {
			passed = position
			continue
		}
		if skips >= skipsWorthSaving {
			// Whoever wins this fence leaves the journal right, so losing it does not matter.
			mark := t.head.Restated()
			mark.Place = passed
			_ = t.sessions.Store.Append(ctx, t.key, t.head.Seq, mark)
		}
		return run, nil
	}
}

// entered returns the run of an inbox entry, if the entry counts and the run has no outcome.
func (t *Turn) entered(ctx context.Context, runID string, position uint64) (*flow.Run, error) {
	run, err := t.unsettled(ctx, runID)
	if run == nil {
		return nil, err
	}
	if place, err := t.sessions.Store.Place(ctx, run); err != nil || place != position {
		return nil, err
	}
	return run, nil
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

// passOn wakes the run's parent, if that was waiting for it, and the run whose turn comes after head. The inbox is read only after the end of the
// last run is stored, so a submit that races with that end is seen here or finds the session free.
func (t *Turn) passOn(ctx context.Context) error {
	if parent := t.Run.Parent; parent != nil {
		if err := t.sessions.Rouse(ctx, t.Run.Tenant, parent.RunID, t.Run.ParentSession); err != nil {
			return err
		}
	}
	if t.head.Open {
		return nil
	}
	next, err := t.next(ctx, nil)
	if err != nil || next == nil {
		return err
	}
	return t.sessions.Store.Wake(ctx, next)
}

// passOnAfresh is passOn for a turn that did not write the head, which may be out of date by now.
func (t *Turn) passOnAfresh(ctx context.Context) (err error) {
	if t.head, err = t.sessions.Store.Head(ctx, t.key); err != nil {
		return err
	}
	return t.passOn(ctx)
}
