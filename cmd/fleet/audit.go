package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
)

type auditCmd struct {
	runArg
	work.Contract
}

type auditReport struct {
	RunID string             `json:"run_id"`
	Calls []flow.LedgerEntry `json:"calls"`
	Check *auditCheck        `json:"check,omitzero"`
}

// An auditCheck is what a given policy says of a ledger.
type auditCheck struct {
	Contract string `json:"contract"`
	// InForce counts the calls that were made under that very policy.
	InForce    int              `json:"in_force"`
	OK         bool             `json:"ok"`
	Violations []auditViolation `json:"violations"`
}

type auditViolation struct {
	RequestID string `json:"request_id"`
	contract.Violation
}

func (c *auditCmd) Run(g *globals) error {
	policy, err := c.Policy()
	if err != nil {
		return err
	}
	return c.withRun(g, func(ctx context.Context, fleet *client.Client, runID string) (err error) {
		report := auditReport{RunID: runID}
		if report.Calls, err = fleet.Audit(ctx, runID); err != nil {
			return err
		}
		if policy != nil {
			if report.Check, err = recheck(report.Calls, *policy); err != nil {
				return err
			}
		}
		if g.JSON {
			err = printJSON(report)
		} else {
			err = report.print()
		}
		if err == nil && report.Check != nil && !report.Check.OK {
			return cli.ExitCode(1)
		}
		return err
	})
}

func recheck(ledger []flow.LedgerEntry, policy contract.Policy) (*auditCheck, error) {
	c, err := contract.Snapshot(policy)
	if err != nil {
		return nil, err
	}
	check := &auditCheck{Contract: c.Hash()}
	for _, entry := range ledger {
		if slices.Contains(entry.Contracts, c.Hash()) {
			check.InForce++
		}
		if violation, ok := errors.AsType[*contract.Violation](entry.Recheck(c)); ok {
			check.Violations = append(check.Violations, auditViolation{entry.RequestID, *violation})
		}
	}
	check.OK = len(check.Violations) == 0
	return check, nil
}

func (r *auditReport) print() error {
	table := newTable("REQUEST\tPURPOSE\tMODEL\tSERVED\tLIMIT\tTHINKING\tOUTCOME\tIN\tOUT\tUSAGE\tUSD\tCONTRACTS")
	for _, e := range r.Calls {
		outcome := []string{string(cmp.Or(e.Outcome, "running")), cmp.Or(e.Violation, string(e.ErrorCode))}
		if e.UnenforcedLimit {
			outcome = append(outcome, "limit unenforced")
		}
		if e.LimitBreached {
			outcome = append(outcome, "limit breached")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\t%s\t%s\t%s\n", e.RequestID, e.Purpose,
			cli.OneLine(e.Ref().String(), lineWidth), cmp.Or(cli.OneLine(e.ServedModel, lineWidth), "-"), e.MaxOutputTokens, thinkingColumn(e.Call),
			cli.OneLine(strings.Join(outcome, " "), lineWidth), spendColumns(e.Spend), cmp.Or(strings.Join(e.Contracts, ","), "none"))
	}
	if err := table.Flush(); err != nil || r.Check == nil {
		return err
	}
	fmt.Printf("\nThe policy given, %s, was in force for %d of %d calls.\n", r.Check.Contract, r.Check.InForce, len(r.Calls))
	for _, v := range r.Check.Violations {
		fmt.Printf("%s breaks it: %s (%s)\n", v.RequestID, v.Code, cli.Printable(v.Message))
	}
	if r.Check.OK {
		fmt.Println("It allows every call that passed the gate.")
	}
	return nil
}

func thinkingColumn(c flow.Call) contract.Level {
	if c.Thinking {
		return cmp.Or(c.ThinkLevel, "on")
	}
	return contract.LevelOff
}

func spendColumns(s *flow.Spend) string {
	if s == nil {
		return "-\t-\t-\t-"
	}
	usd := map[flow.CostStatus]string{
		flow.CostComplete: fmt.Sprintf("%.6f", s.Cost.USD),
		flow.CostPartial:  fmt.Sprintf("≥%.6f", s.Cost.USD),
		flow.CostUnknown:  "-",
	}[s.Cost.Status]
	return fmt.Sprintf("%d\t%d\t%s\t%s", s.Usage.Prompt(), s.Usage.Output, s.UsageSource, usd)
}
