package orchestrator

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// A parkedSnapshot is a store with a compacted session that has files, whose last run waits for a
// subagent, which waits for an approval.
type parkedSnapshot struct {
	Messages   []storedMessage          `json:"messages"`
	Approval   flow.Approval            `json:"approval"`
	Transcript []flow.TranscriptMessage `json:"transcript"`
}

func TestParkedRunsOfEveryReleaseGoOn(t *testing.T) {
	if *newSnapshot != "" {
		recordParked(t, filepath.Join("testdata", "parked", *newSnapshot+".json"))
		return
	}
	paths, err := filepath.Glob("testdata/parked/*.json")
	check.Equal(t, "there are snapshots", err == nil && len(paths) > 0, true)
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			f, want := newFleet(t), readSnapshot[parkedSnapshot](t, path)
			f.restore(want.Messages, registry())
			check.Equal(t, "the transcript", collect(t, f.Transcript(f.ctx, flow.TranscriptQuery{Session: "s"})), want.Transcript)

			f.addClerk()
			_, err := f.decide(want.Approval.RunID, want.Approval.ApprovalID, true)
			check.OK(t, err)
			check.Equal(t, "the parent's answer", f.wait(f.Handle("parent")).FinalText, "paid")
			check.Contains(t, f.run(meeting("s", "read_file", "")).FinalText, "attached")
			check.Equal(t, "what the conversation starts with", strings.Contains(f.run(meeting("s", "recall", "")).FinalText, "The gist."), true)
		})
	}
}

// addClerk adds a worker with a small context window, whose model does as the last message says.
func (f *fleet) addClerk() {
	model := runtimes.Func(func(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
		step, last := fake.Say("Noted."), req.Messages[len(req.Messages)-1]
		switch text := last.Content.String(); {
		case len(req.Tools) == 0:
			step = fake.Say("The gist.")
		case text == "recall":
			step = fake.Say(req.Messages[0].Content.String())
		case text == "read_file":
			step = fake.Call(text, `{"path":"a"}`)
		case text == "subagent" || text == "pay" || last.Role != runtimes.RoleUser:
			return obedient(ctx, req, emit)
		}
		return fake.New(step).Stream(ctx, req, emit)
	})
	f.addWorker(nil, worker.Config{
		Providers: map[string]runtimes.Provider{"p": {Runtime: model, Models: map[string]runtimes.ModelFacts{"m": {ContextWindow: 8000}}}},
		Tools:     []tools.Tool{{Name: "pay", Approval: true, Run: func(context.Context, tools.Call) (string, error) { return "paid", nil }}},
	})
}

func recordParked(t *testing.T, path string) {
	f := newFleet(t)
	f.reconfigure(func(agent *flow.AgentDef) {
		delegatingToItself(agent)
		agent.Limits = &flow.Limits{ApprovalTimeout: 100 * 365 * 24 * time.Hour} // so that the snapshot keeps
	})
	f.addClerk()
	for range 4 {
		f.run(meeting("s", strings.Repeat("word ", 1000), ""))
	}
	events := f.subscribe("fleet.events.>")
	f.submit(flow.Request{Input: flow.Prompt("subagent"), RunID: "parent", Session: "s", Files: []flow.File{{Path: "a", Data: []byte("attached")}}})
	f.awaitEventOf(f.Handle("parent"), flow.EventWaiting)
	child := ""
	for child == "" || child == "parent" {
		child = strings.Split(receive(f, events).Subject, ".")[3]
	}
	taken := parkedSnapshot{Approval: flow.Approval{RunID: child, ApprovalID: f.awaitEventOf(f.Handle(child), flow.EventApprovalRequired).ApprovalID}}
	f.awaitEventOf(f.Handle(child), flow.EventWaiting)
	_, err := f.Usage(f.ctx, flow.UsageQuery{}) // which stores the usage
	check.OK(t, err)
	taken.Messages, taken.Transcript = f.dump(), collect(t, f.Transcript(f.ctx, flow.TranscriptQuery{Session: "s"}))
	writeSnapshot(t, path, taken)
}
