package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/bus/embedded"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// soloData keeps what must outlive the process. It is apart from a real fleet's directory, whose
// queued runs this worker would otherwise take.
const soloData = ".fleet-solo"

// soloPatience is how long a provider's outage is waited out while someone is watching.
const soloPatience = 10 * time.Second

// runSolo runs a request on a fleet that lives in this process and listens on no port.
func (c *runCmd) runSolo(g *globals, req flow.Request) (err error) {
	file, err := localConfig(c.Config, c.Model)
	if err != nil {
		return err
	}
	for id, agent := range file.Registry.Agents {
		agent.Limits = new(cmp.Or(agent.Limits, &flow.Limits{}).Or(flow.Limits{RetryFor: soloPatience}))
		file.Registry.Agents[id] = agent
	}
	cfg, err := work.Configure(file, c.Contract)
	if err != nil {
		return err
	}
	for name, provider := range cfg.Providers {
		provider.Runtime = impatient{provider.Runtime}
		cfg.Providers[name] = provider
	}

	dir := soloData
	if req.Session == "" && req.RunID == "" {
		if dir, err = os.MkdirTemp("", "fleet-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	}
	log := cli.Logging{LogLevel: slog.LevelError}.Logger()
	local, err := startLocal(context.Background(), file.Registry, cfg, embedded.Config{Dir: dir, Log: log})
	if err != nil {
		return err
	}
	defer func() {
		local.worker.Abort()
		err = errors.Join(err, local.stop())
	}()
	nc, err := client.Dial("", local.server.InProcess())
	if err != nil {
		return err
	}
	return g.withConn(nc, func(ctx context.Context, fleet *client.Client) error {
		if err := cancelLeftovers(ctx, fleet, req.RunID); err != nil {
			return err
		}
		local.startWorker()
		return c.runToEnd(ctx, g, fleet, req)
	})
}

// An impatient runtime does not wait for a server that is not there. Someone is watching, and would
// rather hear the cause.
type impatient struct{ runtimes.Runtime }

func (r impatient) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	result, err := r.Runtime.Stream(ctx, req, emit)
	if failure, ok := errors.AsType[*runtimes.Failure](err); ok && failure.Cause == runtimes.CauseUnreachable {
		failure.Retryable = false
	}
	return result, err
}

// cancelLeftovers ends the runs of earlier commands that were killed, which no one is waiting for.
// The one that this command asks for again goes on.
func cancelLeftovers(ctx context.Context, fleet *client.Client, except string) error {
	page, err := fleet.List(ctx, flow.ListQuery{})
	for i := 0; err == nil && i < len(page.Runs); i++ {
		if run := page.Runs[i]; !run.Status.Over() && run.RunID != except {
			progress("cancelling run %s, which an earlier command left unfinished", run.RunID)
			_, err = fleet.Cancel(ctx, run.RunID)
		}
	}
	return err
}
