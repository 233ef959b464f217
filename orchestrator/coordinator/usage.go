package coordinator

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

func (c *Coordinator) usage(context.Context, *bus.Call, struct{}) error {
	return flow.Errorf(flow.CodeInvalidRequest, "not supported by this version")
}
