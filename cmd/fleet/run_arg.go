package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/flowfleet/flowfleet/bus/client"
)

// runArg names a run, by an argument or by the flag that run and submit take.
type runArg struct {
	ID    string `arg:"" optional:"" name:"run" help:"The run's id."`
	RunID string `placeholder:"ID" help:"The same, as a flag."`
}

// withRun connects to the fleet for as long as use takes.
func (r runArg) withRun(g *globals, use func(ctx context.Context, fleet *client.Client, runID string) error) error {
	if (r.ID == "") == (r.RunID == "") {
		return errors.New("name one run; `fleet ls` lists them")
	}
	return g.withClient(func(ctx context.Context, fleet *client.Client) error { return use(ctx, fleet, cmp.Or(r.ID, r.RunID)) })
}
