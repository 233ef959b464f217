package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
	"github.com/flowfleet/flowfleet/flow"
)

type runCmd struct {
	requestFlags
	Config string `placeholder:"FILE" help:"A config file, to run on a fleet of its own."`
	work.Contract
}

func (c *runCmd) Run(g *globals) error {
	req, err := c.request()
	if err != nil {
		return err
	}
	if g.NATS == "" && (c.Model != "" || c.Config != "") {
		return c.runSolo(g, req)
	}
	if c.Config != "" {
		return errors.New("--config starts a fleet of its own, and cannot go with --nats or NATS_URL")
	}
	if req.ModelContract, err = c.Policy(); err != nil {
		return err
	}
	return g.withClient(func(ctx context.Context, fleet *client.Client) error { return runToEnd(ctx, g, fleet, req) })
}

// runToEnd submits a request and shows its run. The first interrupt cancels the run, and the second
// gives up waiting for that.
func runToEnd(ctx context.Context, g *globals, fleet *client.Client, req flow.Request) error {
	interrupted, impatient := cli.Interrupts()
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	context.AfterFunc(impatient, giveUp)

	handle, err := fleet.Submit(ctx, req)
	if err != nil {
		return err
	}
	defer context.AfterFunc(interrupted, func() {
		if err := handle.Cancel(ctx); err != nil && ctx.Err() == nil {
			progress("run %s could not be cancelled: %s", handle.RunID, cli.Printable(err.Error()))
			giveUp()
		}
	})()
	defer time.AfterFunc(3*time.Second, func() {
		if workers, err := fleet.Workers(ctx); err == nil && len(workers) == 0 {
			progress("run %s is queued, and no worker is up; start one with `worker`", handle.RunID)
		}
	}).Stop()

	if !g.JSON {
		return show(ctx, handle)
	}
	outcome, err := handle.Wait(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(printJSON(outcome), exitFor(outcome))
}

// exitFor returns nil only for a run that completed.
func exitFor(outcome *flow.Outcome) error {
	if outcome.Status == flow.StatusCompleted {
		return nil
	}
	return cli.ExitCode(1)
}
