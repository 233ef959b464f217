package client

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
)

// Delete erases a session, and returns once its records have been overwritten. If ctx ends before
// that, an erasure that has begun is still finished.
func (c *Client) Delete(ctx context.Context, req flow.DeleteRequest) (*flow.Deletion, error) {
	for {
		deletion, err := call[flow.Deletion](ctx, c, flow.VerbDelete, req)
		if err != nil || !deletion.Pending {
			return deletion, err
		}
		req = flow.DeleteRequest{Session: deletion.Session, Poll: true}
	}
}
