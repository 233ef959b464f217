package orchestrator

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// reconfigure reloads the coordinator with a change to the agent main.
func (f *fleet) reconfigure(change func(*flow.AgentDef)) {
	f.t.Helper()
	reg := registry()
	agent := reg.Agents["main"]
	change(&agent)
	reg.Agents["main"] = agent
	check.OK(f.t, f.coordinator.Reload(f.ctx, reg))
}

func delegatingToItself(agent *flow.AgentDef) { agent.Subagents = []string{"main"} }

// family is a model whose task is a path. The root has five subagents, and each of those two, which
// leaf answers for. The others answer with their subagents' answers. Each reply uses one token.
func family(leaf runtimes.Runtime) runtimes.Runtime {
	return sighted{runtimes.Func(func(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
		path := req.Messages[0].Content.String()
		var calls []runtimes.ToolCall
		for i := range []int{5, 2, 0}[strings.Count(path, "/")] {
			calls = append(calls, runtimes.ToolCall{Name: "subagent", Args: fmt.Sprintf(`{"agent":"main","task":"%s/%d"}`, path, i)})
		}
		var answers []string
		for _, m := range req.Messages[min(2, len(req.Messages)):] {
			answers = append(answers, m.Content.String())
		}
		var model runtimes.Runtime = fake.New(fake.Calls(calls...))
		if len(calls) == 0 {
			model = leaf
		} else if len(answers) > 0 {
			model = fake.New(fake.Say(strings.Join(answers, " ")))
		}
		result, err := model.Stream(ctx, req, emit)
		if err == nil {
			result.Usage.Output = 1
		}
		return result, err
	})}
}

// sighted gives a runtime the capabilities that a contract asks for.
type sighted struct{ runtimes.Runtime }

func (sighted) Capabilities() runtimes.Capabilities { return fake.New().Capabilities() }

func TestATreeOfSubagentsFinishesOnOneSlot(t *testing.T) {
	f := newFleet(t)
	f.reconfigure(delegatingToItself)
	handle := f.submit(ask("r"))
	f.reconfigure(func(agent *flow.AgentDef) { agent.Model.Provider = "gone" }) // the tree keeps its flows
	f.addWorker(family(echo), worker.Config{Slots: 1, Contract: &contract.Policy{
		AllowedModels: []contract.Model{{Provider: "p", ID: "m"}}, AllowedProviders: []string{"p"}, AllowedAuthOrigins: []string{"p"}, MaxOutputTokens: 99,
	}})

	outcome := f.wait(handle)
	check.Equal(t, "the answer", outcome.FinalText, "r/0/0 r/0/1 r/1/0 r/1/1 r/2/0 r/2/1 r/3/0 r/3/1 r/4/0 r/4/1")
	check.Equal(t, "tokens and attempts", []int{outcome.TotalTokens, outcome.Attempts}, []int{2 + 5*2 + 10, 1})
	child := f.wait(f.Handle(outcome.ToolTimeline[4].ChildRunID))
	check.Equal(t, "a child's parent", []string{child.ParentRunID, child.ParentSession}, []string{outcome.RunID, outcome.Session})
	ledger, err := f.Audit(f.ctx, child.ToolTimeline[0].ChildRunID)
	check.OK(t, err)
	check.Equal(t, "a grandchild's contracts: its worker's, and that of the workers above it", len(ledger[0].Contracts), 2)
}

func TestCancellingAParentStopsItsWholeTree(t *testing.T) {
	f, leaves := newFleet(t), newGated()
	f.reconfigure(delegatingToItself)
	f.addWorker(family(leaves), worker.Config{Slots: 1})
	handle := f.submit(ask("r"))
	leaves.pass <- struct{}{}
	receive(f, leaves.arrived)
	receive(f, leaves.arrived)
	status, err := f.Status(f.ctx, handle.RunID)
	check.OK(t, err)
	check.Equal(t, "the parent", status, &flow.RunStatus{RunID: handle.RunID, Status: flow.StatusWaiting, WaitingFor: flow.WaitSubagent})

	check.OK(t, handle.Cancel(f.ctx))
	outcome := f.wait(handle)
	check.Equal(t, "the status", outcome.Status, flow.StatusCancelled)
	page, err := f.List(f.ctx, flow.ListQuery{})
	check.OK(t, err)
	spent := 0
	for _, run := range page.Runs {
		check.Equal(t, "run "+run.RunID+" ended before its parent", run.Status.Over(), true)
		ledger, err := f.Audit(f.ctx, run.RunID)
		check.OK(t, err)
		for _, call := range ledger {
			if call.Outcome == flow.CallCompleted {
				spent++
			}
		}
	}
	check.Equal(t, "the tokens of the whole tree", outcome.TotalTokens, spent)
}

// BenchmarkCancelATree measures from the cancel of a parent with fifteen runs below it to its outcome.
func BenchmarkCancelATree(b *testing.B) {
	f, leaves := startFleet(b), newGated()
	f.reconfigure(delegatingToItself)
	f.addWorker(family(leaves), worker.Config{Slots: 1})
	for range b.N {
		b.StopTimer()
		for len(leaves.arrived) > 0 {
			<-leaves.arrived
		}
		handle := f.submit(ask("r"))
		receive(f, leaves.arrived)
		b.StartTimer()
		check.OK(b, handle.Cancel(f.ctx))
		f.wait(handle)
	}
}
