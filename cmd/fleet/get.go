package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/flow"
)

type getCmd struct{ runArg }

func (c *getCmd) Run(g *globals) error {
	return c.withRun(g, func(ctx context.Context, fleet *client.Client, runID string) error {
		outcome, err := fleet.Get(ctx, runID)
		switch {
		case err != nil:
			return err
		case !outcome.Status.Over() && g.JSON:
			return printJSON(flow.RunStatus{RunID: runID, Status: outcome.Status})
		case g.JSON:
			return printJSON(outcome)
		case !outcome.Status.Over():
			progress("run %s is %s", runID, outcome.Status)
			return nil
		}
		if outcome.FinalText != "" {
			_, err = fmt.Println(strings.TrimSuffix(cli.Printable(outcome.FinalText), "\n"))
		}
		progress("%s", summary(outcome))
		return err
	})
}
