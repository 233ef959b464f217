package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/flow"
)

type lsCmd struct {
	Limit   int    `default:"50" help:"How many runs to list."`
	Status  string `placeholder:"STATUS" help:"List only the runs that are queued, running, waiting, completed, stopped, cancelled or failed."`
	Flow    string `placeholder:"NAME" help:"List only this flow's runs."`
	Agent   string `placeholder:"NAME" help:"List only this agent's runs."`
	Session string `placeholder:"NAME" help:"List only this session's runs."`
}

func (c *lsCmd) Run(g *globals) error {
	if c.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	return g.withClient(func(ctx context.Context, fleet *client.Client) error {
		runs, err := c.collect(ctx, fleet)
		if err != nil {
			return err
		}
		if g.JSON {
			return printJSON(struct {
				Runs []flow.RunSummary `json:"runs"`
			}{runs})
		}
		table := newTable("RUN\tSTATUS\tAGENT\tACCEPTED\tSESSION")
		for _, run := range runs {
			accepted := run.Accepted.Local().Format(time.DateTime)
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", run.RunID, run.Status, cmp.Or(run.AgentID, "-"), accepted, cli.OneLine(run.Session, flow.MaxSessionBytes))
		}
		return table.Flush()
	})
}

func (c *lsCmd) collect(ctx context.Context, fleet *client.Client) (runs []flow.RunSummary, err error) {
	query := flow.ListQuery{Limit: min(c.Limit, flow.MaxListLimit), Status: flow.Status(c.Status), AgentID: c.Agent, FlowID: c.Flow, Session: c.Session}
	for more := true; more && len(runs) < c.Limit; {
		page, err := fleet.List(ctx, query)
		if err != nil {
			return nil, err
		}
		runs, query.After, more = append(runs, page.Runs...), page.Next, page.More
	}
	return runs[:min(len(runs), c.Limit)], nil
}

func newTable(heading string) *tabwriter.Writer {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	return table
}
