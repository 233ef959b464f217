package coordinator

import (
	"cmp"
	"context"

	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

const defaultListLimit = 50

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
	} else {
		call.Reply(flow.RunStatus{RunID: run.ID(), Status: status})
	}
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
	case head.Run == run.ID() && !released:
		return flow.StatusRunning, nil, nil
	}
	return flow.StatusQueued, nil, nil
}

func (c *Coordinator) list(ctx context.Context, call *bus.Call, q flow.ListQuery) error {
	if q.Limit < 0 || q.Limit > flow.MaxListLimit {
		return flow.Errorf(flow.CodeInvalidRequest, "limit must be from 1 to %d", flow.MaxListLimit)
	}
	limit := cmp.Or(q.Limit, defaultListLimit)
	runs, err := c.store.RunsBefore(ctx, call.Tenant, cmp.Or(q.After, bus.Latest), limit+1)
	if err != nil {
		return err
	}
	page := flow.ListPage{Next: q.After, More: len(runs) > limit}
	if runs = runs[:min(len(runs), limit)]; len(runs) > 0 {
		page.Next = runs[len(runs)-1].Seq
	}
	page.Runs, err = iter.Mapper[*flow.Run, flow.RunSummary]{MaxGoroutines: 8}.MapErr(runs, func(r **flow.Run) (flow.RunSummary, error) {
		run := *r
		status, _, err := c.status(ctx, run)
		return flow.RunSummary{RunID: run.ID(), Status: status, AgentID: run.Agent.ID, Session: run.Session, Accepted: run.Accepted.UTC()}, err
	})
	if err == nil {
		call.Reply(page)
	}
	return err
}

func (c *Coordinator) workers(ctx context.Context, call *bus.Call, _ struct{}) error {
	call.Reply(flow.WorkerList{Workers: c.monitor.Workers(ctx)})
	return nil
}
