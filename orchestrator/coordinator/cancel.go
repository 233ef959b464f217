package coordinator

import (
	"context"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/orchestrator/session"
	"github.com/flowfleet/flowfleet/telemetry"
)

const (
	// signalSlots is how many signals a coordinator handles at once. None takes a worker's slot.
	signalSlots = 256
	// firstTry is how long a cancel's reply waits for it to take effect. The stored signal sees to the rest.
	firstTry = time.Second
)

// cancel stores the signal, and then acts on it at once, so that a queued run cannot start after
// the reply.
func (c *Coordinator) cancel(ctx context.Context, call *bus.Call, ref flow.RunRef) error {
	run, err := c.findRun(ctx, call, ref.RunID)
	if err != nil {
		return err
	}
	status, _, err := c.status(ctx, run)
	if err != nil {
		return err
	}
	if !status.Over() {
		signal, err := c.store.Cancel(ctx, run.Tenant, run.ID())
		if err != nil {
			return err
		}
		trying, stop := context.WithTimeout(ctx, firstTry)
		_, _ = c.enforceCancel(trying, run, signal, false) // if this fails, the signal's turn comes
		stop()
		if status, _, err = c.status(ctx, run); err != nil {
			return err
		}
	}
	call.Reply(flow.RunStatus{RunID: run.ID(), Status: status})
	return nil
}

func (c *Coordinator) enforceCancel(ctx context.Context, run *flow.Run, signal uint64, redelivered bool) (session.Verdict, error) {
	turn := c.sessions.Turn(run, signal, redelivered)
	turn.Cancelled = true
	return turn.Decide(ctx)
}

// runSignals sees each stored signal through, whichever worker or coordinator dies meanwhile. A cancel
// stays in the queue until its run has an outcome, and any other until the run has been woken.
func (c *Coordinator) runSignals(ctx context.Context) error {
	return c.store.NewPuller(bus.SignalPool, signalSlots, func(signal *bus.Wakeup) bus.Disposition {
		verdict := session.Done
		run, err := signal.Run(ctx)
		switch {
		case flow.HasCode(err, flow.CodeUnknownRun): // it has been deleted, or is a subagent that never started
			err = nil
		case err == nil && signal.Cancels():
			verdict, err = c.enforceCancel(ctx, run, signal.Seq, signal.Redelivered)
		case err == nil:
			err = c.sessions.Rouse(ctx, run.Tenant, run.ID(), run.Session)
		}
		switch {
		case err == nil && verdict == session.Done:
			return bus.Ack
		case err == nil, ctx.Err() != nil:
			return bus.Later
		default:
			c.log.Error("a signal must wait for another try", telemetry.LogTenant, signal.Tenant, telemetry.LogRunID, signal.RunID, "error", err)
			return bus.Leave
		}
	}).Run(ctx)
}
