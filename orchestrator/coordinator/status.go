package coordinator

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

func (c *Coordinator) get(ctx context.Context, call *bus.Call, ref flow.RunRef) error {
	run, err := c.findRun(ctx, call, ref.RunID)
	if err != nil {
		return err
	}
	status, done, err := c.status(ctx, run)
	if err != nil {
		return err
	}
	if call.Trace = run.Trace; done != nil {
		bus.ReplyClipped(call, done.Outcome)
		return nil
	}
	reply := flow.RunStatus{RunID: run.ID(), Status: status}
	if status == flow.StatusWaiting {
		if reply, err = c.waiting(ctx, run); err != nil {
			return err
		}
	}
	bus.ReplyClipped(call, reply)
	return nil
}

// status reads the outcome last, so that a run which ends meanwhile does not seem to be queued.
func (c *Coordinator) status(ctx context.Context, run *flow.Run) (flow.Status, *journal.Done, error) {
	head, err := c.store.Head(ctx, bus.KeyOf(run.Tenant, run.Session))
	if err != nil {
		return "", nil, err
	}
	done, err := c.store.Done(ctx, run.Tenant, run.ID())
	switch released := head.Open && head.Holder == ""; {
	case err != nil:
		return "", nil, err
	case done != nil:
		return done.Outcome.Status, done, nil
	case head.Run == run.ID() && head.Wait != nil:
		return flow.StatusWaiting, nil, nil
	case head.Run == run.ID() && run.Seq <= head.Place && !released: // or else it is an expired run that had the id
		return flow.StatusRunning, nil, nil
	}
	return flow.StatusQueued, nil, nil
}

func (c *Coordinator) agents(_ context.Context, call *bus.Call, _ struct{}) error {
	registry := c.registry()
	tenant, err := registry.Tenant(call.Tenant)
	if err == nil {
		call.Reply(registry.Directory(tenant))
	}
	return err
}
