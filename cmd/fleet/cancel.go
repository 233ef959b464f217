package main

import (
	"context"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
)

type cancelCmd struct{ runArg }

func (c *cancelCmd) Run(g *globals) error {
	return c.withRun(g, func(ctx context.Context, fleet *client.Client, runID string) error {
		run, err := fleet.Cancel(ctx, runID)
		switch {
		case err != nil:
			return err
		case g.JSON:
			return printJSON(run)
		case run.Status == flow.StatusCancelled:
			progress("run %s is cancelled", runID)
		case run.Status.Over():
			progress("run %s had already ended: %s", runID, run.Status)
		default:
			progress("run %s is being cancelled", runID)
		}
		return nil
	})
}
