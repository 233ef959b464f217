package session

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// cancelOpen ends a run that has begun and that no live worker has.
func (t *Turn) cancelOpen(ctx context.Context) error {
	state, err := t.Load(ctx)
	if err != nil {
		return err
	}
	return t.Writer(state, t.live()).Finish(ctx, journal.Ending(flow.ReasonCancelled))
}

// cancelQueued ends a run that has not begun, without waiting for its turn or disturbing the
// session's current writer. It leaves no trace in the conversation.
//
// The signal was stored before the head was read, and a worker reads the signal after the head that
// it claims on. So the only claim to fear is one on this very head, and none can be made while
// another run is open. Otherwise an empty entry moves the head on, and that claim fails its fence.
func (t *Turn) cancelQueued(ctx context.Context) (*journal.State, error) {
	if !t.head.Open {
		if err := t.sessions.Store.Append(ctx, t.key, t.head.Seq, t.head.Restated()); err != nil {
			return nil, err
		}
	}
	end := journal.Ending(flow.ReasonCancelled)
	_, rejected, err := t.sessions.Store.Cancelled(ctx, t.Run)
	if rejected {
		end = journal.Failure(flow.Errorf(flow.CodeSessionConflict, "the session was busy with an earlier run, and on_busy is reject"))
	}
	state := journal.NewState(t.Run)
	state.Apply(&journal.Record{End: &end}, nil)
	return state, err
}

// signalCancel stores a run's cancel, unless it has one. The queue of signals sees to the rest.
func (s *Sessions) signalCancel(ctx context.Context, tenant, runID string) error {
	var cancelled bool
	run, err := s.Store.Run(ctx, tenant, runID)
	if err == nil {
		cancelled, _, err = s.Store.Cancelled(ctx, run)
	}
	if err == nil && !cancelled || flow.HasCode(err, flow.CodeUnknownRun) {
		_, err = s.Store.Cancel(ctx, tenant, runID)
	}
	return err
}
