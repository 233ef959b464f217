package coordinator

import (
	"context"
	"slices"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// approve stores a decision. The queue of signals then wakes the run.
func (c *Coordinator) approve(ctx context.Context, call *bus.Call, req flow.ApproveRequest) error {
	switch err := flow.CheckName(req.ApprovalID); {
	case err != nil:
		return flow.Errorf(flow.CodeInvalidRequest, "approval_id %v", err)
	case req.Allow == nil:
		return flow.Errorf(flow.CodeInvalidRequest, "allow must be true or false")
	case len(req.Reason) > flow.MaxReasonBytes:
		return flow.Errorf(flow.CodeTooLarge, "reason has %d bytes, and the limit is %d", len(req.Reason), flow.MaxReasonBytes)
	}
	run, err := c.findRun(ctx, call, req.RunID)
	if err != nil {
		return err
	}
	state, err := c.state(ctx, run)
	if err != nil {
		return err
	}
	open, err := c.undecided(ctx, state)
	if err != nil {
		return err
	}
	// A subagent's approval can be decided under the id of any run above it.
	var decision *flow.Decision
	if i := slices.IndexFunc(open, func(a flow.Approval) bool { return a.ApprovalID == req.ApprovalID }); i >= 0 {
		decision, err = c.store.Decide(ctx, run.Tenant, flow.Decision{RunID: open[i].RunID, ApprovalID: req.ApprovalID, Allow: *req.Allow, Reason: req.Reason})
		if err == nil && decision.RunID != run.ID() {
			err = c.store.CopyDecision(ctx, run.Tenant, run.ID(), *decision) // for when this call is repeated
		}
	} else if decision, err = c.store.Decision(ctx, run.Tenant, run.ID(), req.ApprovalID); decision != nil {
		decision.Duplicate = true
	}
	switch {
	case err != nil:
		return err
	case decision == nil:
		return flow.Errorf(flow.CodeUnknownApproval, "run %s is not waiting for an approval %s", run.ID(), req.ApprovalID)
	}
	call.Reply(decision)
	return nil
}

// waiting says what a parked run waits for.
func (c *Coordinator) waiting(ctx context.Context, run *flow.Run) (flow.RunStatus, error) {
	status := flow.RunStatus{RunID: run.ID(), Status: flow.StatusRunning}
	state, err := c.state(ctx, run)
	if err != nil || state.Wait == nil {
		return status, err
	}
	status.Status, status.WaitingFor = flow.StatusWaiting, state.Wait.For
	if status.Approvals, err = c.undecided(ctx, state); status.WaitingFor == flow.WaitApproval && len(status.Approvals) == 0 {
		status.Status, status.WaitingFor = flow.StatusQueued, "" // all it needs now is a worker
	}
	return status, err
}

// undecided returns the approvals that can still be decided, of a run and of its subagents.
func (c *Coordinator) undecided(ctx context.Context, state *journal.State) (open []flow.Approval, err error) {
	run := state.Run
	if cancelled, _, err := c.store.Cancelled(ctx, run); err != nil || cancelled {
		return nil, err
	}
	for _, approval := range state.Undecided() {
		decision, err := c.sessions.Decision(ctx, run, approval.ApprovalID, approval.Expires)
		if err != nil {
			return nil, err
		}
		if decision == nil {
			open = append(open, approval)
		}
	}
	if state.Wait == nil {
		return open, nil
	}
	for _, id := range state.Wait.Children {
		below, err := c.undecidedOfChild(ctx, run.Tenant, id)
		if err != nil {
			return nil, err
		}
		open = append(open, below...)
	}
	return open, nil
}

func (c *Coordinator) undecidedOfChild(ctx context.Context, tenant, runID string) ([]flow.Approval, error) {
	child, err := c.store.Run(ctx, tenant, runID)
	if err != nil {
		return nil, err
	}
	if status, _, err := c.status(ctx, child); err != nil || status != flow.StatusWaiting {
		return nil, err
	}
	state, err := c.state(ctx, child)
	if err != nil {
		return nil, err
	}
	return c.undecided(ctx, state)
}
