package coordinator

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

func (c *Coordinator) workers(ctx context.Context, call *bus.Call, _ struct{}) error {
	call.Reply(flow.WorkerList{Workers: c.monitor.Workers(ctx)})
	return nil
}
