package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/flow"
)

type approveCmd struct {
	RunID      string `arg:"" name:"run" help:"The run's id."`
	ApprovalID string `arg:"" name:"approval" optional:"" help:"The approval's id. It may be left out if the run waits for only one."`
	Deny       bool   `help:"Deny the call."`
	Reason     string `help:"Why, for the model to read if the call is denied."`
}

func (c *approveCmd) Run(g *globals) error {
	return g.withClient(func(ctx context.Context, fleet *client.Client) (err error) {
		req := flow.ApproveRequest{RunID: c.RunID, ApprovalID: c.ApprovalID, Allow: new(!c.Deny), Reason: c.Reason}
		if req.ApprovalID == "" {
			if req.RunID, req.ApprovalID, err = onlyApproval(ctx, fleet, c.RunID); err != nil {
				return err
			}
		}
		decision, err := fleet.Approve(ctx, req)
		if err != nil {
			return err
		}
		if g.JSON {
			err = printJSON(decision)
		}
		if progress("%s", describeDecision(decision)); err == nil && decision.Allow == c.Deny {
			return cli.ExitCode(1)
		}
		return err
	})
}

func onlyApproval(ctx context.Context, fleet *client.Client, runID string) (ofRun, approvalID string, err error) {
	status, err := fleet.Status(ctx, runID)
	switch {
	case err != nil:
		return "", "", err
	case len(status.Approvals) == 0:
		return "", "", fmt.Errorf("run %s is %s, with no approval to decide", runID, status.Status)
	}
	if listApprovals(status); len(status.Approvals) > 1 {
		return "", "", errors.New("the run waits for several approvals; name one")
	}
	return status.Approvals[0].RunID, status.Approvals[0].ApprovalID, nil
}

// listApprovals shows arguments whole, since those are what is approved.
func listApprovals(status *flow.RunStatus) {
	for _, a := range status.Approvals {
		progress("%s  %s", a.ApprovalID, describeCall(a))
	}
}

func describeCall(a flow.Approval) string {
	if a.Args.Kind() == 'n' || len(a.Args) == 0 {
		return cli.Printable(a.Name) + " (its arguments are too large to show here)"
	}
	_ = a.Args.Compact() // it was valid when it was decoded
	return cli.Printable(a.Name + " " + string(a.Args))
}

func describeDecision(d *flow.Decision) string {
	verdict := map[bool]string{true: "allowed", false: "denied"}[d.Allow]
	if d.Duplicate {
		return fmt.Sprintf("%s was %s already, and that stands", d.ApprovalID, verdict)
	}
	return d.ApprovalID + " is " + verdict
}

// promptForApprovals returns what to do when a run parks: to ask on the terminal, if there is one,
// about its approvals and its subagents'. Events keep coming meanwhile, since someone else may decide.
func promptForApprovals(ctx context.Context, fleet *client.Client, runID string) func(flow.WaitKind) {
	start := sync.OnceFunc(func() { go watchApprovals(ctx, fleet, runID) })
	return func(kind flow.WaitKind) {
		if kind == flow.WaitApproval || kind == flow.WaitSubagent {
			start()
		}
	}
}

// watchApprovals polls, since a subagent's approval is not among its parent's events.
func watchApprovals(ctx context.Context, fleet *client.Client, runID string) {
	var terminal *bufio.Scanner
	if term.IsTerminal(int(os.Stderr.Fd())) {
		if tty, err := os.Open("/dev/tty"); err == nil { // stdin may have been the input
			terminal = bufio.NewScanner(tty)
		}
	}
	seen := map[string]bool{}
	for tick := time.Tick(time.Second / 2); ctx.Err() == nil; <-tick {
		status, err := fleet.Status(ctx, runID)
		if err != nil {
			continue
		}
		for _, a := range status.Approvals {
			switch {
			case seen[a.ApprovalID]:
			case terminal != nil:
				ask(ctx, fleet, terminal, a)
			case a.RunID != runID:
				progress("a subagent's %s needs approval: fleet approve %s %s", describeCall(a), a.RunID, a.ApprovalID)
			}
			seen[a.ApprovalID] = true
		}
	}
}

func ask(ctx context.Context, fleet *client.Client, terminal *bufio.Scanner, a flow.Approval) {
	fmt.Fprintf(os.Stderr, "Allow %s? [y, or a reason why not] ", describeCall(a))
	if !terminal.Scan() {
		return
	}
	answer := strings.TrimSpace(terminal.Text())
	req := flow.ApproveRequest{RunID: a.RunID, ApprovalID: a.ApprovalID, Allow: new(strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"))}
	if !*req.Allow {
		req.Reason = answer
	}
	if decision, err := fleet.Approve(ctx, req); err != nil {
		progress("the decision was not stored: %s", cli.Printable(err.Error()))
	} else {
		progress("%s", describeDecision(decision))
	}
}
