package coordinator

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

type storage struct{}

func (c *Coordinator) tend(context.Context) {}

func (c *Coordinator) delete(context.Context, *bus.Call, struct{}) error {
	return flow.Errorf(flow.CodeInvalidRequest, "not supported by this version")
}

func (c *Coordinator) blobPut(context.Context, *bus.Call, struct{}) error {
	return flow.Errorf(flow.CodeInvalidRequest, "not supported by this version")
}

func (c *Coordinator) blobGet(context.Context, *bus.Call, struct{}) error {
	return flow.Errorf(flow.CodeInvalidRequest, "not supported by this version")
}
