package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/examples/demo"
	"github.com/flowfleet/flowfleet/flow"
)

const demoTimeout = time.Minute

type demoCmd struct{}

// A tour shows what the fleet does, and fails if that is not what it promises.
type tour struct {
	out    io.Writer
	stage  *stage
	fleet  *client.Client
	report tourReport
}

type tourReport struct {
	Survived   *flow.Outcome `json:"survived"`
	TakeoverMS int64         `json:"takeover_ms"`
	Denied     *flow.Outcome `json:"denied"`
}

func (*demoCmd) Run(g *globals) (err error) {
	interrupted, _ := cli.Interrupts()
	ctx, cancel := context.WithTimeout(interrupted, demoTimeout)
	defer cancel()
	t := &tour{out: os.Stdout}
	if g.JSON {
		t.out = os.Stderr
	}
	t.say("The model in this tour is a script, so it needs no key. All else is real: the processes,")
	t.say("NATS JetStream with synced writes, the HTTP calls, the tools, the files and the kill.")

	t.say("\n1. Start a coordinator and two workers")
	if t.stage, err = newStage(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.stage.close()) }()
	var workers []flow.WorkerInfo
	if t.fleet, workers, err = t.stage.start(ctx, 2); err != nil {
		return err
	}
	for _, w := range workers {
		t.say("   worker %s (pid %d)", w.ID, w.PID)
	}
	if err := t.survive(ctx, workers); err != nil {
		return err
	}
	if err := t.deny(ctx); err != nil {
		return err
	}
	t.say("\nNow try a real model (or openai:NAME, with OPENAI_API_KEY set):")
	t.say("   %s run --model ollama:qwen3 \"Why is the sky blue?\"", os.Args[0])
	if g.JSON {
		return printJSON(t.report)
	}
	return nil
}

func (t *tour) say(format string, args ...any) { fmt.Fprintf(t.out, format+"\n", args...) }

// survive kills a run's worker in the middle of a model call.
func (t *tour) survive(ctx context.Context, workers []flow.WorkerInfo) error {
	t.say("\n2. Run an agent, and kill its worker halfway\n   > %s", demo.Question)
	handle, err := t.fleet.Submit(ctx, flow.Request{Input: flow.Prompt(demo.Question), Workspace: "shop"})
	if err != nil {
		return err
	}
	var holder flow.WorkerInfo
	var killed time.Time
	var toolsRun int
	for event, err := range handle.Events(ctx) {
		if err != nil {
			return err
		}
		switch event.Type {
		case flow.EventStarted:
			for _, w := range workers {
				if w.ID == event.Worker {
					holder = w
				}
			}
			if killed.IsZero() {
				t.say("   %s takes the run", holder.ID)
				continue
			}
			t.report.TakeoverMS = time.Since(killed).Milliseconds()
			t.say("   %s takes over, %d ms later, and goes on from the journal", holder.ID, t.report.TakeoverMS)
		case flow.EventToolCallStart:
			toolsRun++
			t.say("   tool   %s %s", event.Name, event.Args)
		case flow.EventToolCallDone:
			if event.Result == nil {
				return fmt.Errorf("the tool %s failed: %s", event.Name, event.Error)
			}
			t.say("          %s", cli.OneLine(*event.Result, 80))
		case flow.EventDelta:
			if killed.IsZero() { // the script stalls after its first words, as a slow model would
				t.say("   model  %s…\n   kill -9 %d, in the middle of that model call", event.Text, holder.PID)
				killed = time.Now()
				t.stage.kill(holder.PID)
			}
		case flow.EventMessage:
			t.say("   model  %s", event.Text)
		case flow.EventComplete:
			t.report.Survived = event.Outcome.Run
		default:
		}
	}

	outcome, calls := t.report.Survived, t.stage.model.Calls()
	t.say("   %s, in %d attempts. By its own count the model finished %d calls for %d steps, and had %d cut off;",
		outcome.Status, outcome.Attempts, calls.Finished, demo.Steps, calls.Received-calls.Finished)
	t.say("   %d tools ran for %d tool calls.", toolsRun, demo.Steps-1)
	if outcome.Status != flow.StatusCompleted || calls.Finished != demo.Steps || toolsRun != demo.Steps-1 {
		return fmt.Errorf("the run did not survive as it should: %s", summary(outcome))
	}
	t.say("   No finished step was repeated.")
	return nil
}

func (t *tour) deny(ctx context.Context) (err error) {
	t.say("\n3. Ask for %s, which the workers' contract forbids", demo.ForbiddenModel)
	before := t.stage.model.Calls().Received
	t.report.Denied, err = t.fleet.Run(ctx, flow.Request{Input: flow.Prompt(demo.Question), Model: demo.ForbiddenModel})
	if err != nil {
		return err
	}
	reason, calls := t.report.Denied.Error, t.stage.model.Calls().Received-before
	if reason == nil || reason.Code != flow.CodeContractViolation || calls > 0 {
		return fmt.Errorf("the model was not denied as it should be: %s", summary(t.report.Denied))
	}
	t.say("   denied: %s (%s)\n   The provider received %d calls.", reason.Violation, reason.Message, calls)
	return nil
}
