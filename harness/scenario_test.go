package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// A scenario is a model's script, and what must come of it.
type scenario struct {
	given  func(*stage)
	script []fake.Step
	// cancelAfter, if set, is when the run is cancelled.
	cancelAfter time.Duration

	// reason defaults to completed. answer is the final text, and code that of the error.
	reason flow.ReasonKind
	answer string
	code   flow.Code
	// ran lists the numbers of the calls whose tools ran.
	ran  string
	took time.Duration
	then func(*testing.T, *stage, *flow.Outcome)
}

func steps(steps ...fake.Step) []fake.Step { return steps }

// play runs each scenario through, and then stops it after each of its records in turn, to be resumed
// by another worker. That must give the same conversation and outcome, and repeat no finished step.
func play(t *testing.T, scenarios map[string]scenario) {
	t.Helper()
	for name, sc := range scenarios {
		t.Run(name, func(t *testing.T) {
			var whole *stage
			var want *flow.Outcome
			synctest.Test(t, func(t *testing.T) {
				whole = sc.stage(t)
				want = sc.run(t, whole)
				sc.judge(t, whole, want)
			})
			for n := 1; n < len(whole.stored) && !t.Failed(); n++ {
				synctest.Test(t, func(t *testing.T) { sc.resume(t, whole, n, want) })
			}
		})
	}
}

func (sc *scenario) stage(t *testing.T) *stage {
	t.Helper()
	s := newScriptedStage(t, sc.script...)
	if s.run.Agent.MaxIterations = 20; sc.given != nil {
		sc.given(s)
	}
	return s
}

func (sc *scenario) run(t *testing.T, s *stage) *flow.Outcome {
	t.Helper()
	ctx := t.Context()
	if sc.cancelAfter > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, epoch.Add(sc.cancelAfter), ErrCancelled)
		defer cancel()
	}
	return s.attempt(ctx)
}

func (sc *scenario) judge(t *testing.T, s *stage, outcome *flow.Outcome) {
	t.Helper()
	reason := cmp.Or(sc.reason, flow.ReasonCompleted)
	check.Equal(t, "the error", errorCode(outcome), sc.code)
	check.Equal(t, "the reason", outcome.TerminateReason.Kind, reason)
	check.Equal(t, "the answer", outcome.FinalText, sc.answer)
	check.Equal(t, "hit_limit", outcome.HitLimit, !slices.Contains([]flow.ReasonKind{flow.ReasonCompleted, flow.ReasonCancelled, flow.ReasonFailed}, reason))
	check.Equal(t, "the steps taken", len(s.script().requests), len(sc.script))
	check.Equal(t, "the calls that ran", strings.Trim(fmt.Sprint(s.ran()), "[]"), sc.ran)
	if sc.took > 0 {
		check.Equal(t, "the time taken", time.Since(epoch).Round(time.Second), sc.took)
	}
	for _, req := range s.script().requests {
		checkPairing(t, req.Messages)
	}
	if len(outcome.ToolCalls) == 0 {
		checkPairing(t, s.state.Messages())
	}
	if sc.then != nil {
		sc.then(t, s, outcome)
	}
}

func (sc *scenario) resume(t *testing.T, whole *stage, records int, want *flow.Outcome) {
	t.Helper()
	s := sc.stage(t)
	s.stored, s.blobs, s.children = slices.Clone(whole.stored[:records]), maps.Clone(whole.blobs), maps.Clone(whole.children)
	time.Sleep(time.Until(s.stored[records-1].At))
	story := strings.Join(s.fold(), "\n")
	finished := slices.DeleteFunc(whole.ran(), func(n int) bool {
		return n > s.state.ToolCallsMade() || slices.ContainsFunc(s.state.Batch, func(c *journal.ToolCall) bool { return c.Number == n && c.End == nil })
	})
	summaries := 0
	for _, record := range s.stored {
		if record.CallEnd != nil && record.CallEnd.Aside {
			summaries++
		}
	}

	got := sc.run(t, s)
	after := fmt.Sprintf(" after record %d:\n%s\n", records, story)
	check.Equal(t, "the conversation"+after, s.state.Messages(), whole.state.Messages())
	check.Equal(t, "the outcome"+after, got, want,
		cmpopts.IgnoreFields(flow.Outcome{}, "Attempts", "DurationMS"), cmpopts.IgnoreFields(flow.ToolInvocation{}, "DurationMS"),
		cmpopts.IgnoreFields(flow.TerminateReason{}, "ElapsedMS"))
	for _, n := range s.ran() {
		check.Equal(t, fmt.Sprint("call ", n, " was repeated", after), slices.Contains(finished, n), false)
	}
	if summaries > 0 {
		check.Equal(t, "summaries"+after, summaries+s.script().summaries, whole.script().summaries)
	}
}

func (w *world) ran() (numbers []int) {
	for _, effect := range w.effects {
		var n int
		_, _ = fmt.Sscan(effect[strings.LastIndex(effect, ":")+1:], &n) // a key ends in a number
		numbers = append(numbers, n)
	}
	slices.Sort(numbers)
	return numbers
}

// checkPairing checks what providers insist on: each call's result follows it, and no other does.
func checkPairing(t *testing.T, messages []runtimes.Message) {
	t.Helper()
	var open []runtimes.ToolCall
	for i, m := range messages {
		switch answered := slices.IndexFunc(open, func(c runtimes.ToolCall) bool { return c.ID == m.ToolCallID }); {
		case m.Role != runtimes.RoleTool && len(open) == 0:
			open = slices.Clone(m.ToolCalls)
		case answered < 0:
			t.Fatalf("message %d answers no open call: %+v", i, messages)
		default:
			open = slices.Delete(open, answered, answered+1)
		}
	}
	check.Equal(t, "calls with no result", len(open), 0)
}

// sent returns the text of a request's messages, a line for each.
func (s *stage) sent(request int) string {
	var text strings.Builder
	for _, m := range s.script().requests[request].Messages {
		fmt.Fprintf(&text, "%s: %s\n", m.Role, m.Content)
	}
	return text.String()
}

func (s *stage) limit(limits flow.Limits) { s.run.Agent.Limits = &limits }

func (s *stage) facts(facts runtimes.ModelFacts) {
	s.provider.Models = map[string]runtimes.ModelFacts{"m": facts}
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	check.Equal(t, fmt.Sprintf("%q is in %.300q", part, text), strings.Contains(text, part), false)
}
