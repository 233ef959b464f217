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
	"github.com/flowfleet/flowfleet/harness/verify"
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
	others  map[string]runtimes.Provider
	observe gate.Observer
	// gate, if set, stands in for one with those providers.
	gate     *gate.Gate
	policies []contract.Policy
	hooks    map[string]verify.Hook
	// earlier are the records of the session's earlier runs.
	earlier []journal.Record
	*world

	stored []journal.Record
	// commitsLeft, if not negative, is how many commits succeed before the worker dies. If
	// storeLast is set, the commit that it dies in is stored all the same.
	commitsLeft int
	storeLast   bool

	state   *journal.State
	pending []journal.Record
	partial string
	// streamed is all the text that listeners saw, and waits are the kinds of those that held no worker.
	streamed string
	waits    []flow.WaitKind
}

func newStage(t *testing.T, runtime runtimes.Runtime) *stage {
	t.Helper()
	return &stage{t: t, provider: runtimes.Provider{Runtime: runtime}, commitsLeft: -1, world: newWorld(), run: &flow.Run{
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

func (s *stage) Stream(_ string, delta runtimes.Delta) {
	if s.streamed += delta.Text; delta.Kind == runtimes.DeltaAnswer {
		s.partial += delta.Text
	}
}

func (s *stage) Partial() (requestID, text string) { return "", s.partial }

func (s *stage) providers() map[string]runtimes.Provider {
	providers := map[string]runtimes.Provider{"p": s.provider}
	maps.Copy(providers, s.others)
	return providers
}

// fold starts again from what is stored, and returns the run's story.
func (s *stage) fold() (story []string) {
	s.state = journal.NewState(s.run)
	for i := range s.earlier {
		s.state.Recall(&s.earlier[i])
	}
	for i := range s.stored {
		for _, e := range s.state.Apply(&s.stored[i], nil) {
			words := fmt.Sprint(e.Type, " ", e.Purpose, " ", e.Outcome.Call, e.Reason, " ", e.Violation, e.Text, e.Name, " ", flow.Clip(e.Error, 15))
			story = append(story, strings.Join(strings.Fields(words), " "))
		}
	}
	return story
}

// attempt takes the run up as a worker would, and again after each wait. It returns nil if that worker died.
func (s *stage) attempt(ctx context.Context) *flow.Outcome {
	guarded, err := cmp.Or(s.gate, gate.New(s.providers(), s.observe)).With(s.policies...)
	check.OK(s.t, err)
	for s.fold(); s.state.End == nil; {
		if wait := s.state.Wait; wait != nil {
			s.waits = append(s.waits, wait.For)
			s.await(ctx, wait)
		}
		s.Add(s.state.Claiming("w")...)
		end, err := Drive(ctx, Loop{}, Deps{
			Journal: s, Listener: s, Gate: guarded, Tools: s.tools(s.t), Sandbox: s.world, StopHooks: s.hooks, Blobs: s, Approvals: s, Subagents: s,
			Tracer: telemetry.NewTracer(noop.NewTracerProvider()), Log: slog.New(slog.DiscardHandler),
		})
		switch parked, isParked := errors.AsType[*Parked](err); {
		case errors.Is(err, errCrash):
			return nil
		case isParked:
			s.Add(journal.Record{Park: &parked.Wait})
		case err != nil:
			s.Add(s.state.Closing(Ending(err))...)
		default:
			s.Add(s.state.Closing(end)...)
		}
		if s.Commit(ctx) != nil {
			return nil
		}
	}
	return &s.state.Done(time.Now()).Outcome
}

// follow makes the run a part of the session's past, and puts another in its place.
func (s *stage) follow(input flow.Input) {
	s.earlier, s.stored = append(s.earlier, s.stored...), nil
	s.run.Request.Input = input
}

func errorCode(outcome *flow.Outcome) flow.Code { return cmp.Or(outcome.Error, &flow.Error{}).Code }
