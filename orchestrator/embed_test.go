package orchestrator

import (
	"context"
	"errors"
	"testing"
	"testing/fstest"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness"
	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func TestAHarnessOfOnesOwn(t *testing.T) {
	f := newFleet(t)
	f.addWorker(echo, worker.Config{Harness: worker.HarnessFunc(func(ctx context.Context, run *harness.Run) (journal.End, error) {
		switch run.State().Run.Request.Input[0].Content.String() {
		case "ping":
			return journal.End{Text: "pong"}, nil
		case "panic":
			panic("oh no")
		case "error":
			return journal.End{}, errors.New("no good")
		}
		return harness.Loop{}.Run(ctx, run)
	})})
	say := func(text string) *flow.Outcome { return f.run(flow.Request{Input: flow.Prompt(text), Session: "s"}) }
	check.Equal(t, "its own answer", say("ping").FinalText, "pong")
	check.Contains(t, say("panic").Error.Error(), "internal: the harness panicked")
	check.Contains(t, say("error").Error.Error(), "internal: no good")
	check.Equal(t, "the loop's answer", say("hi").FinalText, "ping hi")
}

func TestASandboxOfOnesOwn(t *testing.T) {
	f := newFleet(t)
	model := fake.New(fake.Call("read_file", `{"path":"who"}`), fake.Say("ok"))
	f.addWorker(model, worker.Config{Sandbox: func(_ context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
		if spec.Session == "full" {
			return nil, errors.New("no room")
		}
		return sandbox.FromFS(fstest.MapFS{"who": {Data: []byte(spec.Tenant + "/" + spec.Session)}}), nil
	}})
	check.Contains(t, f.run(flow.Request{Input: flow.Prompt("hi"), Session: "full"}).Error.Error(), "sandbox_failed: no room")
	f.run(flow.Request{Input: flow.Prompt("hi"), Session: "s"})
	check.Equal(t, "what the tool read", model.Requests()[1].Messages[2].Content.String(), "default/s")
}

func TestWhatAWorkerLacksFailsTheRun(t *testing.T) {
	f := newFleet(t)
	reg := registry()
	lacksTool, lacksProvider := reg.Agents["main"], reg.Agents["main"]
	lacksTool.Tools, lacksProvider.Model.Provider = []string{"absent"}, "absent"
	reg.Agents = map[string]flow.AgentDef{"unknown_tool": lacksTool, "unknown_provider": lacksProvider}
	f.stopCoordinator()
	f.startCoordinator(reg)
	f.addWorker(echo, worker.Config{})
	for agent := range reg.Agents {
		check.Contains(t, f.run(flow.Request{Input: flow.Prompt("hi"), AgentID: agent}).Error.Error(), agent, "absent")
	}
}
