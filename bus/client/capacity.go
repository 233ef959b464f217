package client

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
)

// Capacity returns the workers that are up, and the tenant's backlog in each pool.
func (c *Client) Capacity(ctx context.Context) (*flow.WorkerList, error) {
	return call[flow.WorkerList](ctx, c, flow.VerbWorkers, struct{}{})
}
