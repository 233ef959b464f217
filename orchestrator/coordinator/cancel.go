package coordinator

import (
	"context"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/orchestrator/session"
)

// firstTry is how long a cancel's reply waits for it to take effect. The stored signal sees to the rest.
const firstTry = time.Second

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
