package harness

import (
	"slices"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

const window = 8000

func small(s *stage) { s.facts(runtimes.ModelFacts{ContextWindow: window}) }

// past gives the session so many earlier runs, of a thousand tokens each.
func past(runs int, then func(*stage)) func(*stage) {
	return func(s *stage) {
		model := s.script()
		next := model.steps
		for range runs {
			s.run.Request.Input, model.steps = flow.Prompt(strings.Repeat("old ", 1000)), steps(say("Noted"))
			s.attempt(s.t.Context())
			s.follow(flow.Prompt("go"))
		}
		if model.steps, model.requests = next, nil; then != nil {
			then(s)
		}
	}
}

func bulky(bytes int) func(*stage) {
	return func(s *stage) { s.run.Request.Input = flow.Prompt(strings.Repeat("x", bytes)) }
}

func compacted(times, summaries int) func(*testing.T, *stage, *flow.Outcome) {
	return func(t *testing.T, s *stage, _ *flow.Outcome) {
		t.Helper()
		check.Equal(t, "compactions and summaries", []int{strings.Count(strings.Join(s.fold(), " "), "compacted"), s.script().summaries}, []int{times, summaries})
		for i, req := range s.script().requests {
			check.Contains(t, s.sent(i), "user: "+s.run.Request.Input[0].Content.String()+"\n")
			check.Equal(t, "the prompt fits", s.provider.Models == nil || gate.PromptTokens(&req) < window, true)
		}
		lacks(t, s.streamed, "story so far")
	}
}

func TestCompaction(t *testing.T) {
	untouched := func(t *testing.T, s *stage, _ *flow.Outcome) {
		check.Equal(t, "the messages left to the session", len(s.state.Messages()), 4)
	}
	play(t, map[string]scenario{
		"a long run, more than once": {
			given: small, script: append(numbered("dump", 14), say("Yes")), answer: "Yes", ran: "1 2 3 4 5 6 7 8 9 10 11 12 13 14",
			then: func(t *testing.T, s *stage, outcome *flow.Outcome) {
				compacted(2, 2)(t, s, outcome)
				check.Contains(t, s.sent(14), "The story so far.", "n13 n13")
			},
		},
		"a long summary is not summarised in turn": {
			given:  past(3, func(s *stage) { small(s); bulky(2 * window)(s); s.script().summary = say(strings.Repeat("so ", 2000)) }),
			script: steps(calls("read"), say("Yes")), answer: "Yes", ran: "1", then: compacted(1, 1),
		},
		"the grace turn is made to fit": {
			given:  func(s *stage) { small(s); s.run.Agent.MaxIterations = 1 },
			script: steps(calls("dump aaaa", "dump bbbb", "dump cccc", "dump dddd", "dump eeee", "dump ffff", "dump gggg"), say("So far")),
			reason: flow.ReasonPartialResult, answer: "So far", ran: "1 2 3 4 5 6 7", then: compacted(1, 0),
		},
		"a history far over the window": {given: past(30, small), script: steps(say("Yes")), answer: "Yes", then: compacted(1, 1)},
		"the provider's count beats our guess": {
			given: past(1, small), script: steps(using(7000, calls("read")), say("Yes")), answer: "Yes", ran: "1", then: compacted(1, 1),
		},
		"one batch that is larger than the window": {
			given: small, script: steps(calls("dump aaaa", "dump bbbb", "dump cccc", "dump dddd", "dump eeee", "dump ffff", "dump gggg"), say("Yes")),
			answer: "Yes", ran: "1 2 3 4 5 6 7", then: compacted(1, 0),
		},
		"a summary that fails leaves a digest": {
			given: past(8, func(s *stage) {
				small(s)
				s.script().summary = fake.Fail(&runtimes.Failure{Code: runtimes.InvalidRequest})
			}),
			script: steps(say("Yes")), answer: "Yes",
			then: func(t *testing.T, s *stage, _ *flow.Outcome) {
				check.Contains(t, s.sent(0), "cut to fit", "assistant: Noted")
			},
		},
		"a summary that never ends": {
			given: past(8, func(s *stage) { small(s); s.script().summary = drone }), script: steps(tooLong), reason: flow.ReasonTurnTimeout,
			then: func(t *testing.T, _ *stage, outcome *flow.Outcome) {
				check.Equal(t, "the phase", outcome.TerminateReason.Phase, flow.PhaseCompact)
			},
		},
		"one overflow":     {given: past(4, nil), script: steps(tooLong, say("Yes")), answer: "Yes", then: compacted(1, 1)},
		"two overflows":    {given: past(4, nil), script: steps(tooLong, tooLong, say("Yes")), answer: "Yes", then: compacted(2, 1)},
		"endless overflow": {given: past(2, nil), script: slices.Repeat(steps(tooLong), 3), reason: flow.ReasonReactiveCompact, then: untouched},
		"with compaction off": {
			given: past(8, func(s *stage) { small(s); s.run.Agent.Compaction.Off = true }), reason: flow.ReasonContextBudget,
		},
		"a reply that nothing can make fit": {given: small, script: steps(calls("absent " + strings.Repeat("x", 6*window))), reason: flow.ReasonContextBudget},
		"an input that cannot fit costs no call": {
			given: past(2, func(s *stage) { small(s); bulky(6 * window)(s) }), reason: flow.ReasonFailed, code: flow.CodeInputTooLarge, then: untouched,
		},
		"nor, when only the provider can tell, the session's history": {
			given: past(2, bulky(100_000)), script: slices.Repeat(steps(tooLong), 3), reason: flow.ReasonFailed, code: flow.CodeInputTooLarge, then: untouched,
		},
		"an input that nearly fills the window is sent whole": {
			given: func(s *stage) { small(s); bulky(3 * window)(s) }, script: steps(calls("read"), say("Yes")), answer: "Yes", ran: "1", then: compacted(0, 0),
		},
	})
}
