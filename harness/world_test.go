package harness

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// A world is all that outlives a worker besides the journal: what tools did, and the rest of the store.
type world struct {
	sandbox.Sandbox

	mu sync.Mutex
	// effects lists the tools that ran, each with its idempotency key.
	effects []string
	blobs   map[string][]byte
	// decisions are by the number of their call. Each is made an hour after the one before.
	decisions map[int]bool
	children  map[string]*flow.Run
	outcomes  map[string]*journal.Done
}

var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // of the virtual clock

func newWorld() *world {
	return &world{Sandbox: sandbox.Empty(), blobs: map[string][]byte{}, children: map[string]*flow.Run{}, outcomes: map[string]*journal.Done{}}
}

type toolArgs struct {
	N string `json:"n"`
}

func argsOf(value jsontext.Value) (args toolArgs) {
	_ = json.Unmarshal(value, &args) // a tool gets only valid arguments
	return args
}

func (w *world) tools(t testing.TB) *tools.Set {
	t.Helper()
	tool := func(name string, claim tools.Claim, run func(ctx context.Context, n string) (string, error)) tools.Tool {
		return tools.Tool{Name: name, Claim: claim, Timeout: time.Minute, Run: func(ctx context.Context, call tools.Call) (string, error) {
			w.mu.Lock()
			w.effects = append(w.effects, name+" "+call.IdempotencyKey)
			w.mu.Unlock()
			return run(ctx, argsOf(call.Args).N)
		}}
	}
	ok := func(_ context.Context, n string) (string, error) { return strings.TrimSpace("ok " + n), nil } //nolint:unparam // a tool's signature
	taking := func(d time.Duration) func(context.Context, string) (string, error) {
		return func(ctx context.Context, n string) (string, error) {
			select {
			case <-time.After(d - time.Duration(len(n))): // so that calls end out of order
				return ok(ctx, n)
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}
	}
	cached, put, refund := tool("cached", tools.Shared, ok), tool("put", tools.Global, taking(time.Second)), tool("refund", tools.Global, ok)
	edit, long := tool("edit", tools.Paths, taking(time.Second)), tool("long", tools.Shared, taking(20*time.Minute))
	cached.Reuse, put.Idempotent, edit.Idempotent, refund.Idempotent, refund.Approval, long.Timeout = true, true, true, true, true, time.Hour
	edit.Paths = func(args jsontext.Value) []string {
		return strings.Fields(strings.ReplaceAll(argsOf(args).N, ",", " "))
	}
	catalog, err := tools.NewCatalog(
		cached, put, refund, edit, long, tool("read", tools.Shared, ok), tool("write", tools.Global, ok), tool("fetch", tools.Shared, taking(time.Second)),
		tool("slow_read", tools.Shared, taking(time.Hour)), tool("slow_write", tools.Global, taking(time.Hour)),
		tool("fail", tools.Shared, func(context.Context, string) (string, error) { return "", errors.New("it broke") }),
		tool("panic", tools.Shared, func(context.Context, string) (string, error) { panic("oh no") }),
		tool("dump", tools.Shared, func(_ context.Context, n string) (string, error) { return strings.Repeat(n+" ", 1000), nil }),
		tools.Tool{Name: "look", Claim: tools.Shared, Run: func(_ context.Context, call tools.Call) (string, error) {
			return "a chart", call.Images.Attach("image/png", []byte("chart"))
		}},
	)
	check.OK(t, err)
	set, err := catalog.Select([]string{"*"}, nil)
	check.OK(t, err)
	return set
}

func (w *world) Resolve(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

func (w *world) Put(_ context.Context, data []byte) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ref := fmt.Sprint("blob", len(data))
	w.blobs[ref] = data
	return ref, nil
}

func (w *world) Get(_ context.Context, ref string) ([]byte, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.blobs[ref] == nil {
		return nil, errors.New("no such blob")
	}
	return w.blobs[ref], nil
}

func (w *world) Decision(_ context.Context, id string, expires time.Time) (*flow.Decision, error) {
	var n int
	_, err := fmt.Sscanf(id, "%d-", &n)
	if allow, decided := w.decisions[n]; decided && time.Since(epoch) >= time.Duration(n)*time.Hour {
		return &flow.Decision{ApprovalID: id, Allow: allow, Reason: "as I said"}, err
	}
	if !time.Now().Before(expires) {
		return &flow.Decision{ApprovalID: id, Reason: "expired"}, err
	}
	return nil, err
}

func (w *world) Start(_ context.Context, child *flow.Run) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.children[child.ID()] == nil {
		w.children[child.ID()] = child
	}
	return nil
}

func (w *world) Outcome(_ context.Context, runID string) (*journal.Done, error) {
	return w.outcomes[runID], nil
}

// await lets the world go on until a wait may be over. A subagent answers with its task.
func (s *stage) await(ctx context.Context, wait *journal.Wait) {
	for _, id := range wait.Children {
		if run := s.children[id]; s.outcomes[id] == nil {
			child := newStage(s.t, fake.New(using(100, say("did "+run.Request.Input[0].Content.String()))))
			child.run, child.provider.Models = run, s.provider.Models
			child.attempt(ctx)
			s.outcomes[id] = child.state.Done(time.Now())
		}
	}
	until := wait.Until
	if len(s.decisions) > 0 {
		until = time.Now().Truncate(time.Hour).Add(time.Hour)
	}
	time.Sleep(time.Until(until))
}

// The steps of a model's script.

var (
	say      = fake.Say
	down     = fake.Fail(&runtimes.Failure{Code: runtimes.ProviderUnavailable, Retryable: true})
	tooLong  = fake.Fail(&runtimes.Failure{Code: runtimes.InvalidRequest, Cause: runtimes.CauseOverflow})
	errHang  = errors.New("the model goes silent")
	errDrone = errors.New("the model thinks aloud for ever")
	hang     = fake.Fail(errHang)
	drone    = fake.Fail(errDrone)
)

// calls asks for tools, each given as its name and then its one argument.
func calls(specs ...string) fake.Step {
	var all []runtimes.ToolCall
	for _, spec := range specs {
		name, n, _ := strings.Cut(spec, " ")
		args := fmt.Sprintf(`{"n":%q}`, n)
		if strings.HasPrefix(n, "{") {
			args = n
		}
		all = append(all, runtimes.ToolCall{Name: name, Args: args})
	}
	return fake.Calls(all...)
}

func stopping(reason runtimes.StopReason, text string) fake.Step {
	step := say(text)
	step.Result.Stop = reason
	return step
}

func using(tokens int, step fake.Step) fake.Step {
	step.Result.Usage = runtimes.Usage{Input: tokens - 10, Output: 10}
	return step
}

// numbered repeats a call, with another argument each time.
func numbered(tool string, times int) (steps []fake.Step) {
	for i := range times {
		steps = append(steps, calls(fmt.Sprint(tool, " n", i)))
	}
	return steps
}

// A script is a model that takes whichever step follows the calls that the journal has seen finish,
// so that a finished call which is made again gets the wrong reply. Summaries take no step.
type script struct {
	*fake.Runtime
	stage    *stage
	steps    []fake.Step
	requests []runtimes.Request
	// summary is the answer to a request for one, and summaries counts those.
	summary   fake.Step
	summaries int
}

func newScriptedStage(t *testing.T, steps ...fake.Step) *stage {
	t.Helper()
	model := &script{Runtime: fake.New(), steps: steps, summary: say("The story so far.")}
	model.stage = newStage(t, model)
	return model.stage
}

func (s *stage) script() *script { return s.provider.Runtime.(*script) }

func (m *script) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	step := m.summary
	if m.stage.state.Call.Call.Purpose == flow.PurposeSummary {
		m.summaries++
	} else {
		m.requests, step = append(m.requests, *req), m.steps[m.finished()]
	}
	result, err := fake.New(step).Stream(ctx, req, emit)
	for errors.Is(err, errHang) || errors.Is(err, errDrone) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Minute):
		}
		if errors.Is(err, errDrone) {
			emit(runtimes.Delta{Kind: runtimes.DeltaReasoning, Text: "."})
		}
	}
	return result, err
}

// finished counts a call that was cut short only once the journal has drawn the conclusion.
func (m *script) finished() (n int) {
	stopped := m.stage.state.Stopping != nil
	for _, e := range m.stage.state.Ledger() {
		aborted := e.Outcome == flow.CallAborted && stopped && e.Purpose != flow.PurposeGrace
		if e.Purpose != flow.PurposeSummary && (e.Outcome == flow.CallCompleted || e.Outcome == flow.CallError || aborted) {
			n, stopped = n+1, stopped && !aborted
		}
	}
	return n
}
