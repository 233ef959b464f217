package coordinator

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

func (c *Coordinator) files(context.Context, *bus.Call, struct{}) error {
	return flow.Errorf(flow.CodeInvalidRequest, "not supported by this version")
}
