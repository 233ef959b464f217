package harness

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/gate"
)

// A watchdog keeps a run's three clocks with one timer. The run's timeout ends the run's context.
// A stall or a turn's timeout ends only the phase under way, so that a grace turn can follow.
type watchdog struct {
	limits flow.Limits
	// origin is when the run would have begun, had it never waited. Times are counted from there.
	origin   time.Time
	endRun   context.CancelCauseFunc
	lastSign atomic.Int64

	mu      sync.Mutex
	timer   *time.Timer
	phase   phase
	excused bool
	stopped bool
}

// A phase is a part of a turn that has a deadline. The zero phase is none.
type phase struct {
	name  flow.Phase
	began time.Duration
	end   context.CancelCauseFunc
}

func startWatchdog(ctx context.Context, limits flow.Limits, worked time.Duration) (context.Context, *watchdog) {
	w := &watchdog{limits: limits, origin: time.Now().Add(-worked)}
	ctx, w.endRun = context.WithCancelCause(ctx)
	w.progress()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(limits.Timeout, w.check)
	w.inspect()
	return ctx, w
}

func (w *watchdog) now() time.Duration { return time.Since(w.origin) }

// progress notes a sign of life. It is called for every fragment of a reply, so it moves no timer.
func (w *watchdog) progress() { w.lastSign.Store(int64(w.now())) }

// enter starts a phase. leave must be called before the next.
func (w *watchdog) enter(ctx context.Context, name flow.Phase) (_ context.Context, leave func()) {
	ctx, end := context.WithCancelCause(ctx)
	w.change(func() { w.phase = phase{name, w.now(), end} })
	return ctx, func() {
		w.change(func() { w.phase = phase{} })
		end(nil)
	}
}

// excuse holds the stall clock while tools or hooks run, which have timeouts of their own.
func (w *watchdog) excuse() (resume func()) {
	w.change(func() { w.excused = true })
	return func() { w.change(func() { w.excused = false }) }
}

func (w *watchdog) change(set func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	set()
	w.progress()
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inspect()
}

// inspect ends whatever is overdue. It sets the timer for the earliest moment at which anything can
// be, even a phase that has not begun, so that nothing else has to.
func (w *watchdog) inspect() {
	if w.stopped {
		return
	}
	now, end := w.now(), w.endRun
	var silence, inPhase time.Duration
	if !w.excused {
		silence = now - time.Duration(w.lastSign.Load())
	}
	if w.phase.end != nil {
		inPhase, end = now-w.phase.began, w.phase.end
	}
	stop := func(kind flow.ReasonKind, phase flow.Phase, elapsed time.Duration) error {
		return &gate.Stopped{Reason: flow.TerminateReason{Kind: kind, Phase: phase, ElapsedMS: elapsed.Milliseconds()}}
	}
	switch {
	case now >= w.limits.Timeout:
		w.endRun(stop(flow.ReasonTimeout, "", now))
		w.timer.Stop()
		return
	case inPhase >= w.limits.TurnTimeout:
		end(stop(flow.ReasonTurnTimeout, w.phase.name, inPhase))
		silence, inPhase = 0, 0
	case silence >= w.limits.StallTimeout:
		end(stop(flow.ReasonStall, "", silence))
		silence, inPhase = 0, 0
	}
	w.timer.Reset(min(w.limits.Timeout-now, w.limits.TurnTimeout-inPhase, w.limits.StallTimeout-silence))
}

func (w *watchdog) stop() {
	w.change(func() { w.stopped = true })
	w.timer.Stop()
	w.endRun(nil)
}
