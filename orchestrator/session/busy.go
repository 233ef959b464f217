package session

import (
	"context"
	"iter"
	"slices"

	"github.com/flowfleet/flowfleet/flow"
)

// MeetsBusy reports whether the run does more about a busy session than wait its turn. Then
// [Turn.Decide] should not be left until a worker has a slot.
func (t *Turn) MeetsBusy() bool {
	onBusy := t.Run.Request.OnBusy
	return !t.Run.Founds() && (onBusy == flow.BusyReject || onBusy == flow.BusyInterrupt)
}

// meetBusy rejects the run, or cancels those before it. It goes by how the session stood when the run
// took its place, so it does not matter who does it, or when.
func (t *Turn) meetBusy(ctx context.Context) error {
	store, tenant := t.sessions.Store, t.Run.Tenant
	var unfinished []string
	for runID, err := range t.ahead(ctx) {
		if err != nil {
			return err
		}
		done, err := store.Done(ctx, tenant, runID)
		if err != nil {
			return err
		}
		wasBusy := done == nil || done.Seq > t.place && (done.Outcome.Error == nil || done.Outcome.Error.Code != flow.CodeSessionConflict)
		if wasBusy && t.Run.Request.OnBusy == flow.BusyReject {
			t.Cancelled = true
			return store.Reject(ctx, t.Run)
		}
		if done == nil {
			unfinished = append(unfinished, runID)
		}
	}
	// The latest first, so that the end of one does not start the next.
	for _, runID := range slices.Backward(unfinished) {
		if err := t.sessions.signalCancel(ctx, tenant, runID); err != nil {
			return err
		}
	}
	return nil
}

// ahead yields the session's latest run to have begun, and those between it and the turn's own.
func (t *Turn) ahead(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		// counts yields a run if it has that position. A founder, which has no entry, has none.
		counts := func(runID string, position uint64) bool {
			run, err := t.sessions.Store.Run(ctx, t.Run.Tenant, runID)
			if flow.HasCode(err, flow.CodeUnknownRun) || err == nil && run.Session != t.Run.Session {
				return true
			}
			var place uint64
			if err == nil && !run.Founds() {
				place, err = t.sessions.Store.Place(ctx, run)
			}
			return err == nil && place != position || yield(runID, err)
		}
		if stored, err := t.headIsStored(ctx); (stored || err != nil) && !yield(t.head.Run, err) {
			return
		}
		if founder, ok := flow.Founder(t.Run.Session); ok && t.head.Place == 0 && !counts(founder, 0) {
			return
		}
		for after := t.head.Place; ; {
			runID, position, err := t.sessions.Store.NextEntry(ctx, t.key, after)
			if err != nil {
				yield("", err)
			}
			if position == 0 || position >= t.place || !counts(runID, position) {
				return
			}
			after = position
		}
	}
}

// headIsStored reports whether the session's latest run to have begun is still stored. Once it has
// expired, its id names no run or another.
func (t *Turn) headIsStored(ctx context.Context) (bool, error) {
	if t.head.Run == "" {
		return false, nil
	}
	run, err := t.sessions.Store.Run(ctx, t.Run.Tenant, t.head.Run)
	if flow.HasCode(err, flow.CodeUnknownRun) {
		return false, nil
	}
	return err == nil && run.Session == t.Run.Session && run.Seq <= t.head.Place, err
}
