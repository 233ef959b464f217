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
		fence := &journal.Entry{Run: t.head.Run, Place: t.head.Place}
		if err := t.sessions.Store.Append(ctx, t.key, t.head.Seq, fence); err != nil {
			return nil, err
		}
	}
	state := journal.NewState(t.Run)
	state.Apply(&journal.Record{End: new(journal.Ending(flow.ReasonCancelled))}, nil)
	return state, nil
}
