package coordinator

import (
	"cmp"
	"context"

	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

const defaultListLimit = 50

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
		return flow.RunSummary{RunID: run.ID(), Status: status, AgentID: run.Agent.ID, Session: run.Session, Accepted: run.Accepted.UTC(), ParentRunID: run.ParentRunID()}, err
	})
	if err == nil {
		call.Reply(page)
	}
	return err
}
