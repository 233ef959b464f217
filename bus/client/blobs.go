package client

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
)

func (c *Client) byReference(context.Context, *flow.Request) error { return nil }
