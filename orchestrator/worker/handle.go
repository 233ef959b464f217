package worker

import (
	"errors"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness"
	"github.com/flowfleet/flowfleet/orchestrator/session"
	"github.com/flowfleet/flowfleet/telemetry"
)

var (
	errHeld   = errors.New("a live worker has the run")
	errParked = errors.New("the run is parked")
)

// A shortfall is the error of an attempt that has parked its run for want of budget.
type shortfall struct{ need flow.Budget }

func (*shortfall) Error() string { return "the run waits for its tenant's budget" }

// handle is the one place that decides what becomes of a wake-up.
func (w *Worker) handle(wakeup *bus.Wakeup) bus.Disposition {
	switch err := w.takeTurn(wakeup); {
	case err == nil:
		return bus.Ack
	case errors.Is(err, errHeld):
		return bus.Leave
	case errors.Is(err, harness.ErrHandover), w.aborted.Err() != nil:
		return bus.Requeue
	default:
		w.log.Error("a run must wait for another try", telemetry.LogTenant, wakeup.Tenant, telemetry.LogRunID, wakeup.RunID, "error", err)
		return bus.Leave
	}
}

func (w *Worker) takeTurn(wakeup *bus.Wakeup) error {
	ctx := w.aborted
	run, err := wakeup.Run(ctx)
	if flow.HasCode(err, flow.CodeUnknownRun) { // it has been deleted
		return nil
	}
	if err != nil {
		return err
	}
	// A subagent may have been cancelled before it was stored, so it always looks.
	turn := w.sessions.Turn(run, wakeup.Seq, wakeup.Redelivered)
	for decided := wakeup.First() && run.Founds() && run.Parent == nil; ; decided = false {
		if !decided {
			switch verdict, err := turn.Decide(ctx); {
			case err != nil, verdict == session.Done:
				return err
			case verdict == session.Held:
				return errHeld
			}
		}
		if w.isStopping() {
			return harness.ErrHandover
		}
		err := w.attempt(ctx, turn)
		if short, ok := errors.AsType[*shortfall](err); ok { // only now that we have let go may it be woken
			return w.sessions.Store.JoinLine(ctx, run.Tenant, bus.Waiter{RunID: run.ID(), Need: short.need})
		}
		// A worker that is fenced knows only that the journal has moved on, so it looks again. So does
		// one that has parked the run, whose wait may be over already.
		if !errors.Is(err, bus.ErrFenced) && !errors.Is(err, errParked) {
			return err
		}
	}
}
