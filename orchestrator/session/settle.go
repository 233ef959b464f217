package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// A run is settled by storing its outcome, announcing it, and waking the session's next run. Its
// wake-up is acknowledged only afterwards, so a crash on the way causes a repeat and never a loss.

// settle stores and announces the outcome of a run that has ended, unless someone else has just done so.
func (t *Turn) settle(ctx context.Context, state *journal.State, live *bus.Live) error {
	done := state.Done(time.Now())
	done.Wakeup = t.wakeup
	err := t.sessions.Store.PutDone(context.WithoutCancel(ctx), t.Run.Tenant, done)
	if errors.Is(err, bus.ErrFenced) {
		return nil
	}
	if err == nil {
		live.Announce(done)
		t.sessions.measureEnd(ctx, state, done)
	}
	return err
}

// settleOnce does whatever is missing from the settling of a run. Only if there is no outcome yet
// does it call ended, for the run's final state.
func (t *Turn) settleOnce(ctx context.Context, ended func(context.Context) (*journal.State, error)) error {
	done, err := t.sessions.Store.Done(ctx, t.Run.Tenant, t.Run.ID())
	switch {
	case err != nil:
		return err
	case done == nil:
		state, err := ended(ctx)
		if err != nil {
			return err
		}
		if err := t.settle(ctx, state, t.live()); err != nil {
			return err
		}
	case t.redelivered && done.Wakeup == t.wakeup:
		t.live().Announce(done)
	}
	return t.passOnAfresh(ctx)
}

// endedState loads a run that the journal has gone past.
func (t *Turn) endedState(ctx context.Context) (*journal.State, error) {
	state, err := t.Load(ctx)
	if err == nil && state.End == nil {
		return nil, fmt.Errorf("the journal has gone past run %s without ending it", t.Run.ID())
	}
	return state, err
}

func (t *Turn) live() *bus.Live { return t.sessions.Conn.Live(t.Run, t.Run.Trace) }
