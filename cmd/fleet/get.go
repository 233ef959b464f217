package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
)

type getCmd struct{ runArg }

func (c *getCmd) Run(g *globals) error {
	return c.withRun(g, func(ctx context.Context, fleet *client.Client, runID string) error {
		outcome, err := fleet.Get(ctx, runID)
		switch {
		case err != nil:
			return err
		case !outcome.Status.Over():
			return showStatus(ctx, g, fleet, runID)
		case g.JSON:
			return printJSON(outcome)
		}
		if outcome.FinalText != "" {
			_, err = fmt.Println(strings.TrimSuffix(cli.Printable(outcome.FinalText), "\n"))
		}
		progress("%s", summary(outcome))
		return err
	})
}

func showStatus(ctx context.Context, g *globals, fleet *client.Client, runID string) error {
	status, err := fleet.Status(ctx, runID)
	switch {
	case err != nil:
		return err
	case g.JSON:
		return printJSON(status)
	case status.WaitingFor != "":
		progress("run %s is waiting: %s", runID, status.WaitingFor)
		listApprovals(status)
	default:
		progress("run %s is %s", runID, status.Status)
	}
	return nil
}
