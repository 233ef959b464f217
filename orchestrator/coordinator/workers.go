package coordinator

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

func (c *Coordinator) workers(ctx context.Context, call *bus.Call, _ struct{}) error {
	backlog, err := c.store.Workload(ctx, call.Tenant)
	if err != nil {
		return err
	}
	call.Reply(flow.WorkerList{Workers: c.monitor.Workers(ctx), Backlog: backlog})
	return nil
}

// observe registers the gauges, once the store is open.
func (c *Coordinator) observe() error { return nil }
