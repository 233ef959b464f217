package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/flow"
)

type usageCmd struct {
	Since string `placeholder:"DAY" help:"The first day, as YYYY-MM-DD in UTC. The default is 30 days before the last."`
	Until string `placeholder:"DAY" help:"The last day. The default is today."`
	Daily bool   `help:"Give each day its own lines."`
}

func (c *usageCmd) Run(g *globals, parsed *kong.Context) error {
	named := os.Getenv("FLEET_TENANT") != "" ||
		slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "tenant" })
	return g.withClient(func(ctx context.Context, fleet *client.Client) error {
		reports, err := c.fetch(ctx, fleet, named)
		switch {
		case err != nil:
			return err
		case g.JSON:
			return printJSON(struct {
				Tenants []*flow.UsageReport `json:"tenants"`
			}{reports})
		}
		if err := c.printSpend(reports); err != nil {
			return err
		}
		return printBudgets(reports)
	})
}

// fetch gets every tenant's report, unless one is named or the user may see only its own.
func (c *usageCmd) fetch(ctx context.Context, fleet *client.Client, named bool) ([]*flow.UsageReport, error) {
	query := flow.UsageQuery{Since: c.Since, Until: c.Until}
	if !named {
		if reports, err := fleet.FleetUsage(ctx, query); !flow.HasCode(err, flow.CodeForbidden) {
			return reports, err
		}
	}
	report, err := fleet.Usage(ctx, query)
	return []*flow.UsageReport{report}, err
}

func (c *usageCmd) printSpend(reports []*flow.UsageReport) error {
	table := newTable("TENANT\tAGENT\tMODEL\tCALLS\tINPUT\tOUTPUT\tUSD\tDAYS")
	var total flow.Tally
	line := func(tenant string, row flow.UsageRow) {
		usd := dollars(row.USD)
		if row.UnpricedCalls == row.Calls && row.Calls > 0 && row.USD == 0 {
			usd = "no price"
		} else if row.UnpricedCalls > 0 {
			usd += "+"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%s\t%s\n", cli.OneLine(tenant, flow.MaxNameBytes), cli.OneLine(cmp.Or(row.Agent, "-"), flow.MaxNameBytes),
			cli.OneLine(cmp.Or(row.Model, "-"), 100), row.Calls, row.TokenBreakdown.Prompt(), row.TokenBreakdown.Output, usd, row.Day)
	}
	var days string
	for _, report := range reports {
		rows := report.Rows
		if days = report.Since + " to " + report.Until; !c.Daily {
			rows = acrossDays(rows, days)
		}
		for _, row := range rows {
			line(report.Tenant, row)
		}
		total = total.Plus(report.Total)
	}
	line("total", flow.UsageRow{Day: days, Tally: total})
	if err := table.Flush(); err != nil || total.EstimatedCalls == 0 {
		return err
	}
	progress("The usage of %d of these calls is an estimate: they were lost or cut short, or none was reported.", total.EstimatedCalls)
	return nil
}

func acrossDays(rows []flow.UsageRow, days string) (sums []flow.UsageRow) {
	for _, row := range rows {
		row.Day = days
		if i, found := slices.BinarySearchFunc(sums, row, flow.UsageRow.Compare); found {
			sums[i].Tally = sums[i].Plus(row.Tally)
		} else {
			sums = slices.Insert(sums, i, row)
		}
	}
	return sums
}

func printBudgets(reports []*flow.UsageReport) error {
	reports = slices.DeleteFunc(reports, func(r *flow.UsageReport) bool { return r.Budget == nil })
	if len(reports) == 0 {
		return nil
	}
	fmt.Println()
	table := newTable("TENANT\tBUDGET\tPER\tSPENT\tLEFT\tRESETS")
	for _, report := range reports {
		b, resets := report.Budget, "never"
		if !b.Resets.IsZero() {
			resets = b.Resets.Format(time.RFC3339)
		}
		line := func(limit, spent, left string) {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", report.Tenant, limit, cmp.Or(b.Per, "-"), spent, left, resets)
		}
		if b.USD != nil {
			line(dollars(b.USD.Limit)+" USD", dollars(b.USD.Spent), dollars(b.USD.Left))
		}
		if b.Tokens != nil {
			line(strconv.Itoa(b.Tokens.Limit)+" tokens", strconv.Itoa(b.Tokens.Spent), strconv.Itoa(b.Tokens.Left))
		}
	}
	return table.Flush()
}

// dollars shows more digits of a small amount, so that it does not look like none.
func dollars(usd float64) string {
	if 0 < usd && usd < 0.01 {
		return fmt.Sprintf("%.6f", usd)
	}
	return fmt.Sprintf("%.4f", usd)
}
