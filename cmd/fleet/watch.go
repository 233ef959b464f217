package main

import (
	"context"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
)

type watchCmd struct{ runArg }

func (c *watchCmd) Run(g *globals) error {
	return c.withRun(g, func(ctx context.Context, fleet *client.Client, runID string) error {
		handle := fleet.Handle(runID)
		if !g.JSON {
			return show(ctx, handle, nil)
		}
		for event, err := range handle.Events(ctx) {
			if err == nil {
				err = printJSON(event)
			}
			if err != nil {
				return err
			}
			if event.Type == flow.EventComplete {
				return exitFor(event.Outcome.Run)
			}
		}
		return nil
	})
}
