package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace/noop"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/telemetry"
)

var errCrash = errors.New("the worker died")

// A stage plays the worker's part for one run, with its journal in memory.
type stage struct {
	t        *testing.T
	run      *flow.Run
	provider runtimes.Provider
	// others are the providers besides p.
	others   map[string]runtimes.Provider
	observe  gate.Observer
	policies []contract.Policy
	// effects lists the tools that ran, each with its idempotency key.
	effects []string

	stored []journal.Record
	// commitsLeft, if not negative, is how many commits succeed before the worker dies. If
	// storeLast is set, the commit that it dies in is stored all the same.
	commitsLeft int
	storeLast   bool

	state   *journal.State
	pending []journal.Record
	partial string
}

func newStage(t *testing.T, runtime runtimes.Runtime) *stage {
	t.Helper()
	return &stage{t: t, provider: runtimes.Provider{Runtime: runtime}, commitsLeft: -1, run: &flow.Run{
		Tenant:  "t",
		Request: flow.Request{RunID: "r", Input: flow.Prompt("go")},
		Agent:   flow.AgentDef{Model: runtimes.ModelRef{Provider: "p", Model: "m"}, MaxIterations: 5},
	}}
}

func (s *stage) State() *journal.State { return s.state }

func (s *stage) Add(records ...journal.Record) {
	for _, record := range records {
		record.At = time.Now()
		if s.state.Apply(&record, nil); record.CallStart != nil {
			s.partial = ""
		}
		s.pending = append(s.pending, record)
	}
}

func (s *stage) Commit(context.Context) error {
	if len(s.pending) == 0 {
		return nil
	}
	dies := s.commitsLeft == 0
	if s.commitsLeft--; !dies || s.storeLast {
		s.stored = append(s.stored, s.pending...)
	}
	if s.pending = nil; dies {
		return errCrash
	}
	return nil
}

func (s *stage) Stream(_ string, delta runtimes.Delta) { s.partial += delta.Text }
func (s *stage) Partial() (requestID, text string)     { return "", s.partial }

func (s *stage) providers() map[string]runtimes.Provider {
	providers := map[string]runtimes.Provider{"p": s.provider}
	maps.Copy(providers, s.others)
	return providers
}

func (s *stage) tools() *tools.Set {
	tool := func(name string, claim tools.Claim, run func(context.Context) (string, error)) tools.Tool {
		return tools.Tool{Name: name, Claim: claim, Timeout: time.Minute, Run: func(ctx context.Context, call tools.Call) (string, error) {
			s.effects = append(s.effects, name+" "+call.IdempotencyKey)
			return run(ctx)
		}}
	}
	ok := func(context.Context) (string, error) { return "ok", nil }
	hang := func(ctx context.Context) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}
	catalog, err := tools.NewCatalog(
		tool("read", tools.Shared, ok), tool("write", tools.Global, ok),
		tool("slow_read", tools.Shared, hang), tool("slow_write", tools.Global, hang),
		tools.Tool{Name: "look", Claim: tools.Shared, Run: func(_ context.Context, call tools.Call) (string, error) {
			return "a chart", call.Images.Attach("image/png", []byte("chart"))
		}},
		tool("panic", tools.Shared, func(context.Context) (string, error) { panic("oh no") }),
	)
	check.OK(s.t, err)
	set, err := catalog.Select([]string{"*"}, nil)
	check.OK(s.t, err)
	return set
}

// fold starts again from what is stored, and returns the run's story.
func (s *stage) fold() (story []string) {
	s.state = journal.NewState(s.run)
	for i := range s.stored {
		for _, e := range s.state.Apply(&s.stored[i], nil) {
			words := fmt.Sprint(e.Type, " ", e.Purpose, " ", e.Outcome.Call, e.Reason, " ", e.Violation, e.Text, e.Name, " ", flow.Clip(e.Error, 15))
			story = append(story, strings.Join(strings.Fields(words), " "))
		}
	}
	return story
}

// attempt takes the run up as a worker would, and returns nil if that worker died.
func (s *stage) attempt(ctx context.Context) *flow.Outcome {
	if s.fold(); s.state.End == nil {
		if !s.state.Begun() {
			s.Add(journal.Record{Input: s.run.Request.Input})
		}
		s.Add(append(s.state.Interrupted(), journal.Record{Claim: &journal.Claim{Worker: "w"}})...)
		guarded, err := gate.New(s.providers(), s.observe).With(s.policies...)
		check.OK(s.t, err)
		end, err := Loop{}.Run(ctx, NewRun(Deps{
			Journal: s, Listener: s, Gate: guarded, Tools: s.tools(), MaxTries: 3,
			Tracer: telemetry.NewTracer(noop.NewTracerProvider()), Log: slog.New(slog.DiscardHandler),
		}))
		switch {
		case errors.Is(err, errCrash):
			return nil
		case errors.Is(err, ErrCancelled):
			end = journal.Ending(flow.ReasonCancelled)
		case err != nil:
			end = journal.Failure(flow.AsError(err, flow.CodeInternal))
		}
		if s.Add(s.state.Closing(end)...); s.Commit(ctx) != nil {
			return nil
		}
	}
	return &s.state.Done(time.Now()).Outcome
}

func errorCode(outcome *flow.Outcome) flow.Code { return cmp.Or(outcome.Error, &flow.Error{}).Code }
