package bus

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// The names of a run's signals. That of a decision ends in its approval's id.
const (
	cancelSignal             = "cancel"
	timerSignal, firedSignal = "timer", "fired"
	decisionSignal           = "approval-"
)

// Cancels reports whether a wake-up from the queue of signals is a cancel.
func (w *Wakeup) Cancels() bool { return token(w.message.subject, 4) == cancelSignal }

// Concerns reports whether a wake-up from the queue of signals is for a run, and not for an earlier one with its id.
func (w *Wakeup) Concerns(run *flow.Run) bool { return concerns(w.message, run) }

// concerns lets a subagent's signal come first, as its id is never used again.
func concerns(signal *message, run *flow.Run) bool { return signal.seq > run.Seq || run.Parent != nil }

// Cancel stores the signal that a run is to be cancelled, and returns its sequence. A subagent need not exist yet.
func (s *Store) Cancel(ctx context.Context, tenant, runID string) (uint64, error) {
	return s.put(ctx, &write{Subject: signalSubject(tenant, runID, cancelSignal)})
}

// Reject is [Store.Cancel] for a run that must fail, because it found its session busy.
func (s *Store) Reject(ctx context.Context, run *flow.Run) error {
	_, err := s.put(ctx, &write{Subject: signalSubject(run.Tenant, run.ID(), cancelSignal), Data: []byte(flow.CodeSessionConflict)})
	return err
}

// Cancelled reports whether a run has been signalled to cancel, and if that was by [Store.Reject].
func (s *Store) Cancelled(ctx context.Context, run *flow.Run) (cancelled, rejected bool, err error) {
	m, err := s.last(ctx, signalSubject(run.Tenant, run.ID(), cancelSignal))
	if m == nil || !concerns(m, run) {
		return false, false, err
	}
	return true, string(m.data) == string(flow.CodeSessionConflict), err
}

// Decide stores a decision on an approval with a valid id, unless there is one. It returns the one that stands.
func (s *Store) Decide(ctx context.Context, tenant string, decision flow.Decision) (*flow.Decision, error) {
	if err := s.putDecision(ctx, tenant, decision.RunID, decision); !errors.Is(err, ErrFenced) {
		return &decision, err
	}
	earlier, err := s.Decision(ctx, tenant, decision.RunID, decision.ApprovalID)
	if earlier == nil {
		return nil, errors.Join(err, ErrFenced)
	}
	earlier.Duplicate = true
	return earlier, err
}

// CopyDecision files a decision under another run's id as well.
func (s *Store) CopyDecision(ctx context.Context, tenant, runID string, decision flow.Decision) error {
	if err := s.putDecision(ctx, tenant, runID, decision); !errors.Is(err, ErrFenced) {
		return err
	}
	return nil
}

func (s *Store) putDecision(ctx context.Context, tenant, runID string, decision flow.Decision) error {
	data, err := codec.Pack(decision)
	if err == nil {
		subject := signalSubject(tenant, runID, decisionSignal+decision.ApprovalID)
		_, err = s.put(ctx, &write{Subject: subject, Data: data, Fence: subject})
	}
	return err
}

// Decision reads the decision on an approval with a valid id, or nil if there is none.
func (s *Store) Decision(ctx context.Context, tenant, runID, approvalID string) (*flow.Decision, error) {
	m, err := s.last(ctx, signalSubject(tenant, runID, decisionSignal+approvalID))
	if m == nil {
		return nil, err
	}
	decision := new(flow.Decision)
	return decision, s.unpack(ctx, m, decision)
}

// SetTimer stores a signal that stays in its queue until the given time. The server's own schedules
// would need a stream that discards old messages when it is full.
func (s *Store) SetTimer(ctx context.Context, run *flow.Run, at time.Time) error {
	_, err := s.put(ctx, &write{Subject: signalSubject(run.Tenant, run.ID(), timerSignal), Data: timerName(at)})
	return err
}

// Timer returns the time of a wake-up that is from [Store.SetTimer].
func (w *Wakeup) Timer() (at time.Time, ok bool) {
	nanos, err := strconv.ParseInt(string(w.message.data), 10, 64)
	return time.Unix(0, nanos), err == nil && token(w.message.subject, 4) == timerSignal
}

// Snooze returns the disposition that offers a wake-up again after a while.
func Snooze(d time.Duration) Disposition { return Requeue + Disposition(" "+d.String()) }

// FireTimer stores the signal that a timer's time has come.
func (s *Store) FireTimer(ctx context.Context, run *flow.Run, at time.Time) error {
	_, err := s.put(ctx, &write{Subject: signalSubject(run.Tenant, run.ID(), firedSignal), Data: timerName(at)})
	return err
}

// TimerFired reports whether the timer that was set for the given time has gone off. Going by that,
// and not by a clock, no skew between machines can lose a wake-up.
func (s *Store) TimerFired(ctx context.Context, tenant, runID string, at time.Time) (bool, error) {
	m, err := s.last(ctx, signalSubject(tenant, runID, firedSignal))
	if m == nil || string(m.data) != string(timerName(at)) {
		return false, err
	}
	if behind := time.Until(at); behind > 0 { // on this clock the run would only park again, at once
		err = s.conn.sleep(ctx, min(behind, time.Second))
	}
	return true, err
}

func timerName(at time.Time) []byte { return strconv.AppendInt(nil, at.UnixNano(), 10) }
