package harness

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/sourcegraph/conc/pool"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/guard"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/telemetry"
)

const (
	subagentName = "subagent"
	// startsAtOnce subagents are stored side by side, so that they share a disk sync.
	startsAtOnce = 64
)

// Subagents starts child runs, anywhere in the fleet.
type Subagents interface {
	// Start stores a run. Starting it again changes nothing. It is called concurrently.
	Start(ctx context.Context, child *flow.Run) error
	// Outcome returns nil until the run has ended.
	Outcome(ctx context.Context, runID string) (*journal.Done, error)
}

type subagentArgs struct {
	Agent string `json:"agent" jsonschema:"the subagent's name"`
	Task  string `json:"task" jsonschema:"all that it needs to know: it sees nothing of this conversation"`
}

// subagentTool is offered like any other, but [Run.Act] starts a run in place of calling it. It
// claims nothing, since each subagent works on a copy of the workspace.
func subagentTool(run *flow.Run) tools.Tool {
	lines := []string{"Give a task to another agent, and get its answer. Several such calls in one reply run in parallel. The subagents are:"}
	for _, name := range run.Agent.Subagents {
		if description := run.Delegates.Agents[name].Description; description != "" {
			name += ": " + description
		}
		lines = append(lines, "- "+name)
	}
	tool := tools.Func(subagentName, strings.Join(lines, "\n"), func(context.Context, tools.Call, subagentArgs) (string, error) {
		return "", errors.ErrUnsupported
	})
	tool.Claim = tools.Shared
	return tool
}

// startSubagents gives each a share of what is left of the budget, and keeps one share back, for the
// run to use their answers with.
func (r *Run) startSubagents(ctx context.Context, steps []*step) error {
	share, affordable := r.agent.Budget.Share(r.state.Spent, len(steps)+1)
	var starting []*step
	var children []*flow.Run
	for _, s := range steps {
		if s.Start != nil && s.Start.Child != "" {
			done, err := r.deps.Subagents.Outcome(ctx, s.Start.Child)
			if err != nil {
				return err
			}
			if done != nil {
				r.collect(ctx, s, done)
				continue
			}
			share, affordable = s.Start.Share, true
		}
		child, err := r.dispatch(s, share)
		switch {
		case err != nil:
			r.answer(s, journal.Refusal(s.ID, err.Error()))
			continue
		case !affordable:
			r.answer(s, journal.Refusal(s.ID, "the run's budget has nothing left for a subagent"))
			continue
		case s.Start == nil:
			// In a directory of the operator's, a subagent writes where its parent reads.
			start := &journal.ToolStart{ID: s.ID, Effect: child.Request.Workspace != "", Repeatable: true, Child: child.ID(), Share: share}
			r.add(journal.Record{ToolStart: start})
		}
		starting, children = append(starting, s), append(children, child)
	}
	if len(children) == 0 {
		return nil
	}
	if err := r.deps.Journal.Commit(ctx); err != nil {
		return err
	}
	starts := pool.New().WithErrors().WithFirstError().WithMaxGoroutines(startsAtOnce)
	for i, child := range children {
		starts.Go(func() error {
			traced, span := r.deps.Tracer.ExecuteTool(ctx, subagentName, starting[i].ID)
			defer span.End("")
			child.Trace.Parent, child.Trace.State = telemetry.Headers(traced)
			return r.deps.Subagents.Start(ctx, child)
		})
	}
	return starts.Wait()
}

// dispatch resolves a task as the coordinator does a request.
func (r *Run) dispatch(s *step, share flow.Budget) (*flow.Run, error) {
	var args subagentArgs
	if err := json.Unmarshal(s.args, &args); err != nil {
		return nil, err
	}
	parent := r.state.Run
	child, err := parent.Child(flow.Task{RunID: parent.ChildID(s.Number), Agent: args.Agent, Text: args.Task, Budget: share, Workspace: r.state.Workspace})
	if err != nil {
		return nil, err
	}
	child.Accepted = time.Now()
	child.Blocked, err = guard.ScreenRequest(child.Agent.Guardrails, &child.Request)
	return child, err
}

// awaitSubagents parks the run if any of the steps has no result yet.
func (r *Run) awaitSubagents(steps []*step) error {
	wait := journal.Wait{For: flow.WaitSubagent}
	for _, s := range steps {
		if s.End == nil {
			wait.Children = append(wait.Children, s.Start.Child)
		}
	}
	if len(wait.Children) == 0 {
		return nil
	}
	return &Parked{wait}
}

func (r *Run) collect(ctx context.Context, s *step, done *journal.Done) {
	end := journal.ChildResult(s.ID, done)
	r.admit(ctx, end, r.maxResultBytes())
	r.answer(s, end)
}
