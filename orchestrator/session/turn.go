// Package session decides whose turn it is in a session, writes its journal and settles its runs.
// Workers and coordinators follow the same rules, from here.
//
// No run is ever lost because of one invariant: a wake-up is acknowledged only if its run is over,
// or waits for something whose coming will publish a new one: the end of the run before it in its
// session, a stored signal, or the outcome of a subagent. So a run that can go on always has a wake-up.
package session

import (
	"context"
	"errors"

	"golang.org/x/sync/singleflight"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/telemetry"
)

// Sessions is the way to every session in a store.
type Sessions struct {
	Conn    *bus.Conn
	Store   *bus.Store
	Metrics *telemetry.Metrics

	warm    warmStates
	rousing singleflight.Group
}

// A Turn is the handling of one wake-up.
type Turn struct {
	Run *flow.Run
	// Cancelled means that the run's cancel is known to be stored.
	Cancelled bool

	sessions    *Sessions
	key         bus.SessionKey
	wakeup      uint64
	redelivered bool
	place       uint64
	// head is the journal's last entry when the turn was decided. All that follows is fenced on it.
	head *journal.Entry
}

// Turn starts the handling of a wake-up.
//
// The turn starts out assuming an empty journal and the first place in it. For a run that founds
// its session that is nearly always so, and the fence catches the rest, so it may skip [Turn.Decide].
func (s *Sessions) Turn(run *flow.Run, wakeup uint64, redelivered bool) *Turn {
	return &Turn{
		Run: run, sessions: s, key: bus.KeyOf(run.Tenant, run.Session),
		wakeup: wakeup, redelivered: redelivered, place: run.Seq, head: &journal.Entry{},
	}
}

// A Verdict is what is left to do about a wake-up.
type Verdict int

// The verdicts.
const (
	// Done means that the wake-up may be acknowledged.
	Done Verdict = iota
	// Held means that a live worker has the run. The wake-up must stay, in case that worker dies.
	Held
	// Claim means that the run can go on, and needs a worker.
	Claim
)

// Decide finds where the run stands, and does whatever needs no harness: it carries out a cancel,
// and repeats the settling of a run that is over. A cancelled run never gets the verdict [Claim].
func (t *Turn) Decide(ctx context.Context) (verdict Verdict, err error) {
	// The run is in the inbox before the journal is read. So if another run is seen to be open, that
	// one will find this one when it ends.
	if t.place, err = t.sessions.Store.Place(ctx, t.Run); err != nil {
		return 0, err
	}
	for {
		if t.head, err = t.sessions.Store.Head(ctx, t.key); err != nil {
			return 0, err
		}
		if verdict, err = t.decide(ctx); !errors.Is(err, bus.ErrFenced) && !errors.Is(err, errLookAgain) {
			return verdict, err
		}
	}
}

var errLookAgain = errors.New("the journal must be read again")

func (t *Turn) decide(ctx context.Context) (Verdict, error) {
	open := t.head.Open && t.head.Run == t.Run.ID()
	if !open && t.place <= t.head.Place {
		return Done, t.settleOnce(ctx, t.endedState)
	}
	if open && t.head.Holder != "" {
		question := bus.Question{Tenant: t.Run.Tenant, RunID: t.Run.ID(), Cancel: t.Cancelled}
		// If the holder's own wake-up has come back, its heartbeats have stopped. A cancel is as urgent.
		overdue := t.head.Wakeup == t.wakeup || t.Cancelled
		if holds, err := t.sessions.Conn.Holds(ctx, t.head.Holder, question, overdue); holds || err != nil {
			return Held, err
		}
	}
	if !open && !t.Cancelled && t.MeetsBusy() {
		if err := t.meetBusy(ctx); err != nil {
			return 0, err
		}
	}
	switch {
	case t.Cancelled && open:
		return Done, t.cancelOpen(ctx)
	case t.Cancelled:
		return Done, t.settleOnce(ctx, t.cancelQueued)
	case !open && t.head.Open:
		return Done, nil
	}
	return t.claimable(ctx, open)
}

// claimable decides about a run that no one holds, and before which no other is open.
func (t *Turn) claimable(ctx context.Context, open bool) (_ Verdict, err error) {
	// The signal is read after the head that a claim will be fenced on; see cancelQueued.
	if t.Cancelled, _, err = t.sessions.Store.Cancelled(ctx, t.Run); err != nil {
		return 0, err
	}
	switch {
	case t.Cancelled:
		return 0, errLookAgain
	case !open:
		if next, err := t.next(ctx, t.Run); err != nil || next != t.Run {
			return Done, err
		}
	case t.head.Wait != nil:
		due, err := t.sessions.due(ctx, t.Run.Tenant, t.head)
		if until := t.head.Wait.Until; err == nil && !due && !until.IsZero() {
			err = t.sessions.Store.SetTimer(ctx, t.Run, until) // whoever parked the run may have died before it could
		}
		if err != nil || !due {
			return Done, err
		}
	}
	return Claim, nil
}
