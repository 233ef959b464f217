package coordinator

import (
	"context"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/orchestrator/session"
)

// erasureWait is under the 2 s after which the least patient clients give up on a reply.
const erasureWait = 1500 * time.Millisecond

func (c *Coordinator) eraser() session.Eraser {
	return session.Eraser{Store: c.store, Cancel: func(ctx context.Context, run *flow.Run) error {
		_, err := c.store.Cancel(ctx, run.Tenant, run.ID()) // the signal's queue sees to the rest
		return err
	}}
}

// delete begins an erasure, and leaves the rest to the background, where it outlasts the call.
func (c *Coordinator) delete(ctx context.Context, call *bus.Call, req flow.DeleteRequest) error {
	switch {
	case (req.RunID == "") == (req.Session == ""):
		return flow.Errorf(flow.CodeInvalidRequest, "give either run_id or session")
	case len(req.Session) > flow.MaxSessionBytes:
		return flow.Errorf(flow.CodeInvalidRequest, "session has %d bytes, and the limit is %d", len(req.Session), flow.MaxSessionBytes)
	case req.RunID != "":
		run, err := c.findRun(ctx, call, req.RunID)
		if err != nil {
			return err
		}
		req.Session = run.Session
	}
	if !req.Poll {
		if _, err := c.eraser().Begin(ctx, call.Tenant, req.Session, req.Force); err != nil {
			return err
		}
	}
	select {
	case c.storage.erasures <- struct{}{}:
	default:
	}
	for pause, deadline := 5*time.Millisecond, time.Now().Add(erasureWait); ; pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		pending, err := c.store.Erasing(ctx, bus.KeyOf(call.Tenant, req.Session))
		if err != nil {
			return err
		}
		if !pending || time.Now().After(deadline) {
			call.Reply(flow.Deletion{Session: req.Session, Pending: pending})
			return nil
		}
	}
}
