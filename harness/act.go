package harness

import (
	"context"
	"slices"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

const reuseNotice = "\n[reused: this is the result of an identical call before it; the tool did not run again]"

// Act gives a result to each tool call of the model's latest reply that has none yet. Calls whose
// claims do not conflict run at once, and groups of them in order. A tool that fails is news for the
// model, and not an error here.
func (r *Run) Act(ctx context.Context) error {
	if !r.state.Pending() {
		return nil
	}
	defer r.watchdog.excuse()()
	steps := slices.DeleteFunc(r.plan(), func(s *step) bool { return s.End != nil })
	r.askApprovals(steps)
	for len(steps) > 0 {
		if err := r.interrupted(ctx); err != nil {
			return err
		}
		if err := r.hearDecisions(ctx, steps); err != nil {
			return err
		}
		group := r.nextGroup(steps)
		if len(group) == 0 {
			return r.awaitApprovals()
		}
		if err := r.runGroup(ctx, group); err != nil {
			return err
		}
		steps = steps[len(group):]
	}
	return nil
}

func (r *Run) runGroup(ctx context.Context, group []*step) error {
	var calls, delegations []*step
	for _, s := range group {
		switch earlier := r.state.Reusable(s.ToolCall); {
		case s.refusal != "" && s.Start != nil && s.Start.Effect: // the last worker had the tool, and started it
			r.answer(s, journal.UnknownOutcome(s.ID, "the worker was lost while the tool ran"))
		case s.refusal != "":
			r.answer(s, journal.Refusal(s.ID, s.refusal))
		case s.original != nil:
		case earlier != nil:
			r.answer(s, reused(s.ID, earlier))
		case s.tool.Name == subagentName && len(r.agent.Subagents) > 0:
			delegations = append(delegations, s)
		default:
			calls = append(calls, s)
		}
	}
	if err := r.startSubagents(ctx, delegations); err != nil {
		return err
	}
	if err := r.runTools(ctx, calls); err != nil {
		return err
	}
	if err := r.awaitSubagents(delegations); err != nil {
		return err
	}
	for _, s := range group {
		if s.End == nil {
			r.answer(s, reused(s.ID, s.original.End))
		}
	}
	return nil
}

func (r *Run) answer(s *step, end *journal.ToolEnd) { r.add(s.Answering(end)...) }

func reused(id string, first *journal.ToolEnd) *journal.ToolEnd {
	return &journal.ToolEnd{ID: id, Text: first.Text + reuseNotice, Images: first.Images, Failed: first.Failed, Reused: true}
}

// width returns how many tools may run at once. A guardrail's rewrite makes that one: the model chose
// the calls to go together on arguments that they no longer have.
func (r *Run) width() int {
	if slices.ContainsFunc(r.state.Reply.Findings, func(f journal.Finding) bool { return f.Surface == flow.SurfaceToolArgs && !f.Blocked }) {
		return 1
	}
	return r.limits.ToolConcurrency
}
