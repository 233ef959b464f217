package orchestrator

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func (f *fleet) addWorkerWithWindow(tokens int, next func(*runtimes.Request) fake.Step) *worker.Worker {
	model := runtimes.Func(func(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
		if len(req.Tools) == 0 {
			return fake.New(fake.Say("The gist.")).Stream(ctx, req, emit)
		}
		return fake.New(next(req)).Stream(ctx, req, emit)
	})
	return f.addWorker(nil, worker.Config{Providers: map[string]runtimes.Provider{"p": {Runtime: model, Models: map[string]runtimes.ModelFacts{"m": {ContextWindow: tokens}}}}})
}

func TestASessionResumesFromItsLastCompaction(t *testing.T) {
	f := newFleet(t)
	count := func(req *runtimes.Request) fake.Step {
		return fake.Say(fmt.Sprint(len(req.Messages), " ", strings.Contains(req.Messages[0].Content.String(), "The gist.")))
	}
	warm := f.addWorkerWithWindow(8000, count)
	var answers []string
	for range 5 {
		answers = append(answers, f.run(meeting("s", strings.Repeat("word ", 1000), "")).FinalText)
	}
	check.Equal(t, "messages shown, and whether the first is a summary", answers, []string{"1 false", "3 false", "5 false", "3 true", "5 true"})
	check.Equal(t, "messages in the transcript", len(collect(t, f.Transcript(f.ctx, flow.TranscriptQuery{Session: "s"}))), 10)

	stream, err := f.jetStream().Stream(f.ctx, "FLEET")
	check.OK(t, err)
	first, err := stream.GetMsg(f.ctx, 1, jetstream.WithGetMsgSubject("_fleet.log.>"))
	check.OK(t, err)
	warm.Abort()
	f.addWorkerWithWindow(8000, count)
	reads := f.subscribe("$JS.API.DIRECT.GET.FLEET")
	check.Equal(t, "the next run", f.run(meeting("s", "more", "")).FinalText, "7 true")
	for len(reads) > 0 {
		var read struct {
			Seq     uint64 `json:"seq"`
			Subject string `json:"next_by_subj"`
		}
		check.OK(t, json.Unmarshal((<-reads).Data, &read))
		if read.Subject == first.Subject {
			check.Equal(t, "the journal was read from past its start", read.Seq > first.Sequence, true)
			return
		}
	}
	t.Fatal("no read of the journal was seen")
}

func TestInputIsMaskedOrBlockedBeforeItIsStored(t *testing.T) {
	f := newFleet(t)
	f.reconfigure(func(agent *flow.AgentDef) {
		agent.Guardrails = []flow.Guardrail{{Class: "email"}, {Class: "secrets", On: []flow.Surface{flow.SurfaceToolResult}}, {Name: "word", Pattern: `x[y]zzy`, Action: flow.GuardBlock}}
	})
	everything := f.subscribe("_fleet.>")
	f.addWorker(echo, worker.Config{})
	masked := flow.Request{RunID: "m", Input: flow.Prompt("I am ann@example.com"), TransientContext: "bob@example.com", Session: "s"}
	blocked := flow.Request{RunID: "b", Input: flow.Prompt("say xyzzy"), Session: "s"}
	for range 2 { // the second time as duplicates
		outcome := f.run(blocked)
		check.Equal(t, "the blocked run", []any{outcome.Status, outcome.TerminateReason.Kind}, []any{flow.StatusStopped, flow.ReasonInputBlocked})
		check.Equal(t, "the masked run", f.run(masked).FinalText, "I am [EMAIL] [EMAIL]")
	}
	result := flow.InputMessage{Role: runtimes.RoleTool, ToolCallID: "1", Content: runtimes.Text("sk-" + strings.Repeat("a1B2", 12))}
	check.Contains(t, f.run(flow.Request{Input: flow.Input{result}, Session: "s"}).FinalText, "[REDACTED]")
	check.Equal(t, "the surface", f.awaitEventOf(f.Handle("b"), flow.EventSafetyBlock).Surface, flow.SurfaceInput)
	for len(everything) > 0 {
		data := string((<-everything).Data)
		check.Equal(t, "a write holds what was guarded", strings.Contains(data, "example.com") || strings.Contains(data, "xyzzy"), false)
	}
}

// BenchmarkAThousandSteps compares the first and the last quarter of a run that is compacted many times.
// The CPU is the whole process's: worker, coordinator and NATS.
func BenchmarkAThousandSteps(b *testing.B) {
	const steps = 1000
	f := startFleet(b)
	f.ctx = b.Context()
	f.reconfigure(func(agent *flow.AgentDef) { agent.MaxIterations = 2 * steps })
	var step int
	var cpu, stored []float64
	f.addWorkerWithWindow(16_000, func(*runtimes.Request) fake.Step {
		if step%(steps/4) == 0 {
			var usage syscall.Rusage
			check.OK(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			stream, err := f.jetStream().Stream(f.ctx, "FLEET")
			check.OK(b, err)
			cpu = append(cpu, float64(time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Microseconds()))
			stored = append(stored, float64(stream.CachedInfo().State.Bytes))
		}
		if step++; step > steps {
			return fake.Say("Done")
		}
		return fake.Call("note", fmt.Sprintf(`{"text":"%0200d"}`, step))
	})
	for b.Loop() {
		step, cpu, stored = 0, nil, nil
		outcome := f.run(ask("go"))
		check.Equal(b, "tool calls", outcome.ToolCallsMade, steps)
		ledger, err := f.Audit(f.ctx, outcome.RunID)
		check.OK(b, err)
		b.ReportMetric(float64(len(ledger)-steps-1), "compactions")
	}
	for name, quarter := range map[string]int{"first": 0, "last": 3} {
		b.ReportMetric((cpu[quarter+1]-cpu[quarter])/(steps/4), name+"-cpu-µs/step")
		b.ReportMetric((stored[quarter+1]-stored[quarter])/(steps/4), name+"-B/step")
	}
}
