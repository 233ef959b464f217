package orchestrator

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// obedient calls the tool that it is asked for, or has a subagent do so, and answers with the result.
var obedient = runtimes.Func(func(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	last := req.Messages[len(req.Messages)-1]
	step := fake.Say(last.Content.String())
	if last.Role == runtimes.RoleUser {
		step = fake.Call(last.Content.String(), `{"text":"x"}`)
	}
	if last.Content.String() == "subagent" {
		step = fake.Call("subagent", `{"agent":"main","task":"pay"}`)
	}
	return fake.New(step).Stream(ctx, req, emit)
})

func (f *fleet) addPayingWorker(slots int) *worker.Worker {
	pay := tools.Tool{Name: "pay", Approval: true, Run: func(context.Context, tools.Call) (string, error) { return "paid", nil }}
	return f.addWorker(obedient, worker.Config{Slots: slots, Tools: []tools.Tool{pay}})
}

// awaitEventOf returns a run's first event of a type.
func (f *fleet) awaitEventOf(handle *client.FlowHandle, want flow.EventType) flow.Event {
	f.t.Helper()
	for event, err := range handle.Events(f.ctx) {
		if check.OK(f.t, err); event.Type == want {
			return event
		}
	}
	f.t.Fatalf("run %s ended with no %s event", handle.RunID, want)
	return flow.Event{}
}

func (f *fleet) decide(runID, approvalID string, allow bool) (*flow.Decision, error) {
	return f.Approve(f.ctx, flow.ApproveRequest{RunID: runID, ApprovalID: approvalID, Allow: &allow, Reason: "my reason"})
}

func TestTheFirstDecisionStands(t *testing.T) {
	f := newFleet(t)
	f.addPayingWorker(1)
	denied, cancelled, interrupted := f.submit(ask("pay")), f.submit(ask("pay")), f.submit(ask("pay"))
	asked := f.awaitEventOf(denied, flow.EventApprovalRequired)
	status, err := f.Status(f.ctx, denied.RunID)
	check.OK(t, err)
	check.Equal(t, "the status", status, &flow.RunStatus{RunID: denied.RunID, Status: flow.StatusWaiting, WaitingFor: flow.WaitApproval, Approvals: []flow.Approval{
		{RunID: denied.RunID, ApprovalID: asked.ApprovalID, Name: "pay", Args: []byte(`{"text":"x"}`), Expires: asked.Until},
	}})
	check.Equal(t, "another run, on the only slot", f.run(ask("note")).FinalText, "x")

	_, err = f.decide(cancelled.RunID, asked.ApprovalID, true)
	check.Equal(t, "another run's approval is unknown", flow.HasCode(err, flow.CodeUnknownApproval), true)
	_, err = f.Approve(f.ctx, flow.ApproveRequest{RunID: denied.RunID, ApprovalID: asked.ApprovalID})
	check.Contains(t, fmt.Sprint(err), "allow must be")
	for _, allow := range []bool{false, true} {
		decision, err := f.decide(denied.RunID, asked.ApprovalID, allow)
		check.OK(t, err)
		check.Equal(t, "allowed, and duplicate", []bool{decision.Allow, decision.Duplicate}, []bool{false, allow})
		check.Contains(t, f.wait(denied).FinalText, "denied", "my reason")
	}

	check.OK(t, cancelled.Cancel(f.ctx))
	check.Equal(t, "the run that interrupts", f.run(meeting(interrupted.Session, "note", flow.BusyInterrupt)).FinalText, "x")
	for _, handle := range []*client.FlowHandle{cancelled, interrupted} {
		check.Equal(t, "the status", f.wait(handle).Status, flow.StatusCancelled)
		_, err := f.decide(handle.RunID, f.awaitEventOf(handle, flow.EventApprovalRequired).ApprovalID, true)
		check.Equal(t, "its approval is void", flow.HasCode(err, flow.CodeUnknownApproval), true)
	}
}

func TestAnApprovalExpiresThoughTheCoordinatorRestarts(t *testing.T) {
	f := newFleet(t)
	f.reconfigure(func(agent *flow.AgentDef) { agent.Limits = &flow.Limits{ApprovalTimeout: time.Second} })
	f.addPayingWorker(1)
	handle := f.submit(ask("pay"))
	asked := f.awaitEventOf(handle, flow.EventApprovalRequired)
	f.stopCoordinator()
	f.startCoordinator(registry())
	check.Contains(t, f.wait(handle).FinalText, "denied", "expired")
	decision, err := f.decide(handle.RunID, asked.ApprovalID, true)
	check.OK(t, err)
	check.Equal(t, "a late decision stands", decision.Allow, false)
}

func TestASubagentsApprovalShowsOnItsParentAndPassesTheBacklog(t *testing.T) {
	f := newFleet(t)
	f.reconfigure(delegatingToItself)
	first := f.addPayingWorker(1)
	parent := f.submit(ask("subagent"))
	child := f.Handle(f.awaitEventOf(parent, flow.EventToolCallStart).ChildRunID)
	f.awaitEventOf(parent, flow.EventWaiting) // the child is named before it is stored
	f.awaitEventOf(child, flow.EventWaiting)
	status, err := f.Status(f.ctx, parent.RunID)
	check.OK(t, err)
	check.Equal(t, "whose approval it is", status.Approvals[0].RunID, child.RunID)

	model := newGated()
	check.OK(t, first.Reload(worker.Config{
		Tools:     []tools.Tool{{Name: "pay", Run: func(context.Context, tools.Call) (string, error) { return "paid", nil }}},
		Providers: map[string]runtimes.Provider{"p": {Runtime: model}},
	}))
	for range 50 {
		f.submit(ask("backlog"))
	}
	receive(f, model.arrived)
	for range 2 {
		_, err = f.decide(parent.RunID, status.Approvals[0].ApprovalID, true)
		check.OK(t, err)
	}
	for passed := 0; ; passed++ {
		if model.pass <- struct{}{}; receive(f, model.arrived) == "paid" {
			check.Equal(t, "the approved run waited for the whole backlog", passed >= 49, false)
			return
		}
	}
}

// BenchmarkLoneRunBesideWaiters shows what runs that wait for approval cost a new one.
func BenchmarkLoneRunBesideWaiters(b *testing.B) {
	for _, waiters := range []int{0, 10_000} {
		f := startFleet(b)
		f.ctx = b.Context()
		f.addPayingWorker(256)
		iter.Iterator[int]{MaxGoroutines: 64}.ForEach(make([]int, waiters), func(*int) { f.awaitEventOf(f.submit(ask("pay")), flow.EventWaiting) })
		b.Run(fmt.Sprint(waiters), func(b *testing.B) {
			for b.Loop() {
				f.run(ask("note"))
			}
			workers, err := f.Workers(f.ctx)
			check.OK(b, err)
			b.ReportMetric(float64(workers[0].Running), "slots-held")
		})
		f.stopCoordinator()
	}
}
