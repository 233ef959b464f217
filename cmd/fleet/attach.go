package main

import (
	"context"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
)

type attachFlags struct{}

// attach is called just before the request is submitted.
func (*attachFlags) attach(context.Context, *client.Client, *flow.Request) error { return nil }
