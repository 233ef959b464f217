package main

import (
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
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", run.RunID, run.Status, run.AgentID, accepted, cli.OneLine(run.Session, flow.MaxSessionBytes))
		}
		return table.Flush()
	})
}

func (c *lsCmd) collect(ctx context.Context, fleet *client.Client) (runs []flow.RunSummary, err error) {
	query := flow.ListQuery{Limit: min(c.Limit, flow.MaxListLimit)}
	if c.Agent != "" || c.Session != "" {
		query.Limit = flow.MaxListLimit
	}
	for more := true; more && len(runs) < c.Limit; {
		page, err := fleet.List(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, run := range page.Runs {
			if (c.Agent == "" || c.Agent == run.AgentID) && (c.Session == "" || c.Session == run.Session) {
				runs = append(runs, run)
			}
		}
		query.After, more = page.Next, page.More
	}
	return runs[:min(len(runs), c.Limit)], nil
}

func newTable(heading string) *tabwriter.Writer {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	return table
}
