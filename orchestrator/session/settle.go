package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// settle stores the outcome of a run that has ended, announces it, and wakes the session's next
// run. The wake-up is acknowledged only afterwards, so a crash on the way causes a repeat and never
// a loss.
func (t *Turn) settle(ctx context.Context, state *journal.State, live *bus.Live) error {
	ctx = context.WithoutCancel(ctx)
	done := state.Done(time.Now())
	done.Wakeup = t.wakeup
	err := t.sessions.Store.PutDone(ctx, t.Run.Tenant, done)
	if errors.Is(err, bus.ErrFenced) {
		return t.settleAgain(ctx)
	}
	if err != nil {
		return err
	}
	live.Announce(done)
	t.sessions.Metrics.Ended(ctx, t.Run.Tenant, string(done.Outcome.Status), string(done.Outcome.TerminateReason.Kind))
	return t.passOn(ctx)
}

// settleAgain does whatever may be missing from the settling of a run that is over.
func (t *Turn) settleAgain(ctx context.Context) error {
	done, err := t.sessions.Store.Done(ctx, t.Run.Tenant, t.Run.ID())
	if err != nil {
		return err
	}
	if done != nil {
		if t.redelivered && done.Wakeup == t.wakeup {
			t.live().Announce(done)
		}
		return t.passOn(ctx)
	}
	state, err := t.Load(ctx)
	if err != nil {
		return err
	}
	if state.End == nil {
		return fmt.Errorf("the journal has gone past run %s without ending it", t.Run.ID())
	}
	return t.settle(ctx, state, t.live())
}

func (t *Turn) live() *bus.Live { return t.sessions.Conn.Live(t.Run, t.Run.Trace) }
