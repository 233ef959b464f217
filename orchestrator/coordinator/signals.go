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
	// longestSnooze is how long a timer that is no longer needed can stay in the queue.
	longestSnooze = time.Hour
)

// runSignals sees each stored signal through, whichever worker or coordinator dies meanwhile.
func (c *Coordinator) runSignals(ctx context.Context) error {
	return c.store.NewPuller(bus.SignalPool, signalSlots, func(signal *bus.Wakeup) bus.Disposition {
		switch disposition, err := c.heed(ctx, signal); {
		case err == nil:
			return disposition
		case ctx.Err() != nil:
			return bus.Later
		default:
			c.log.Error("a signal must wait for another try", telemetry.LogTenant, signal.Tenant, telemetry.LogRunID, signal.RunID, "error", err)
			return bus.Leave
		}
	}).Run(ctx)
}

// heed keeps a cancel in the queue until its run has an outcome, a timer until its time, and any
// other signal until the run has been woken.
func (c *Coordinator) heed(ctx context.Context, signal *bus.Wakeup) (bus.Disposition, error) {
	at, isTimer := signal.Timer()
	left := time.Until(at)
	if isTimer && left > 0 && !signal.Redelivered {
		return bus.Snooze(min(left, longestSnooze)), nil
	}
	run, err := signal.Run(ctx)
	switch {
	case flow.HasCode(err, flow.CodeUnknownRun): // it has been deleted, or is a subagent that never started
		return bus.Ack, nil
	case err != nil:
		return bus.Leave, err
	case !signal.Concerns(run):
		return bus.Ack, nil
	case signal.Cancels():
		verdict, err := c.enforceCancel(ctx, run, signal.Seq, signal.Redelivered)
		if verdict == session.Done {
			return bus.Ack, err
		}
		return bus.Later, err
	case !isTimer:
		return bus.Ack, c.sessions.Rouse(ctx, run.Tenant, run.ID(), run.Session)
	}

	head, err := c.store.Head(ctx, bus.KeyOf(run.Tenant, run.Session))
	switch {
	case err != nil || head.Run != run.ID() || head.Wait == nil || !head.Wait.Until.Equal(at):
		return bus.Ack, err
	case left > 0:
		return bus.Snooze(min(left, longestSnooze)), nil
	}
	return bus.Ack, c.store.FireTimer(ctx, run, at)
}
