package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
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
	return g.withClient(func(ctx context.Context, fleet *client.Client) error { return c.runToEnd(ctx, g, fleet, req) })
}

// runToEnd submits a request and shows its run. The first interrupt cancels the run, and the second
// gives up waiting for that. Losing the terminal or the pipe cancels it too.
func (c *runCmd) runToEnd(ctx context.Context, g *globals, fleet *client.Client, req flow.Request) error {
	interrupted, impatient := cli.Interrupts(syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a write fails, and does not kill us
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	context.AfterFunc(impatient, giveUp)

	handle, err := c.submit(ctx, fleet, req)
	if err != nil {
		return err
	}
	cancelRun := sync.OnceFunc(func() {
		if err := handle.Cancel(context.WithoutCancel(ctx)); err != nil {
			progress("run %s could not be cancelled: %s", handle.RunID, cli.Printable(err.Error()))
			giveUp()
		}
	})
	defer context.AfterFunc(interrupted, cancelRun)()
	defer time.AfterFunc(3*time.Second, func() {
		if run, err := fleet.Get(ctx, handle.RunID); err == nil && run.Status == flow.StatusQueued {
			progress("run %s is still queued: for its session's turn, or for a worker of its pool (see `fleet workers`)", handle.RunID)
		}
	}).Stop()

	if !g.JSON {
		err := show(ctx, handle, promptForApprovals(ctx, fleet, handle.RunID))
		if errors.Is(err, errNoOutput) {
			cancelRun()
			_, _ = handle.Wait(ctx) // a fleet of our own must last until then
		}
		return err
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
