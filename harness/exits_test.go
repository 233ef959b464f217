package harness

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/verify"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func cutOff(text string) fake.Step { return stopping(runtimes.StopLength, text) }

func ended(want flow.TerminateReason) func(*testing.T, *stage, *flow.Outcome) {
	return func(t *testing.T, _ *stage, outcome *flow.Outcome) {
		t.Helper()
		check.Equal(t, "the reason in full", outcome.TerminateReason, want)
	}
}

func twoTurns(s *stage) { s.run.Agent.MaxIterations = 2 }

func TestExits(t *testing.T) {
	play(t, map[string]scenario{
		"an answer on the last turn, after a reminder": {
			given: twoTurns, script: steps(calls("read"), say("Yes")), answer: "Yes", ran: "1",
			then: func(t *testing.T, s *stage, _ *flow.Outcome) {
				check.Contains(t, s.sent(1), "last turn")
				check.Equal(t, "what is stored", s.state.Messages()[2].Content.String(), "ok")
			},
		},
		"out of turns, and the grace turn sums up": {
			given: twoTurns, script: steps(calls("read a"), calls("read b"), say(" So far. ")), reason: flow.ReasonPartialResult, answer: " So far. ", ran: "1 2",
			then: func(t *testing.T, s *stage, outcome *flow.Outcome) {
				ended(flow.TerminateReason{Kind: flow.ReasonPartialResult, Reason: "hit_max_iterations", Used: 2, PartialSummary: "So far."})(t, s, outcome)
				check.Equal(t, "the last call", s.ledger()[2], "grace m completed")
				check.Equal(t, "its tool choice", s.script().requests[2].ToolChoice.Mode, runtimes.ChooseNone)
			},
		},
		"out of turns, and the grace turn wants a tool": {
			given: twoTurns, script: numbered("read", 3), reason: flow.ReasonMaxIterations, ran: "1 2",
			then: ended(flow.TerminateReason{Kind: flow.ReasonMaxIterations, Used: 2}),
		},
		"out of turns, and the grace turn fails": {given: twoTurns, script: append(numbered("read", 2), down), reason: flow.ReasonMaxIterations, ran: "1 2"},
		"a reply is continued, and the pieces joined": {
			given: func(s *stage) { s.run.Agent.MaxIterations = 1 }, script: steps(cutOff("One, "), cutOff("two, "), say("three")), answer: "One, two, three",
			then: func(t *testing.T, _ *stage, outcome *flow.Outcome) {
				check.Equal(t, "iterations", outcome.Iterations, 1)
			},
		},
		"still cut off after the continuations": {
			script: steps(cutOff("a"), cutOff("b"), cutOff("c"), cutOff("d")), reason: flow.ReasonPartialResult, answer: "abcd",
			then: ended(flow.TerminateReason{Kind: flow.ReasonPartialResult, Reason: "max_output_tokens_exhausted", PartialSummary: "abcd"}),
		},
		"white space that is cut off gains no turn": {
			given: twoTurns, script: steps(cutOff("\n"), calls("read a"), cutOff("\n"), calls("read b"), say("")), reason: flow.ReasonMaxIterations, answer: "\n", ran: "1 2",
		},
		"cut off with nothing to show": {script: slices.Repeat(steps(cutOff("")), 4), reason: flow.ReasonMaxOutputTokens},
		"blank, and then not":          {script: steps(say(""), say(" \n"), say("Yes")), answer: "Yes"},
		"blank for good, with only thinking": {
			script: steps(say(""), say(""), fake.Step{Result: runtimes.Result{Message: runtimes.Message{Reasoning: "Hmm"}}}), reason: flow.ReasonEmptyResponse,
		},
		"a refusal is not retried": {script: steps(stopping(runtimes.StopRefusal, "No")), reason: flow.ReasonRefusal, answer: "No"},
		"tools keep failing": {
			given:  func(s *stage) { s.limit(flow.Limits{MaxFailures: 3}) },
			script: steps(calls("fail a"), calls("read"), calls("fail b"), calls("fail c", "read"), calls("absent"), calls("fail d"), say("Sorry")),
			reason: flow.ReasonFailureCap, answer: "Sorry", ran: "1 2 3 4 5 7",
			then: func(t *testing.T, s *stage, outcome *flow.Outcome) {
				ended(flow.TerminateReason{Kind: flow.ReasonFailureCap, Consecutive: 3})(t, s, outcome)
				check.Contains(t, s.sent(5), "keep failing")
			},
		},
		"a stall":                       {script: steps(hang, say("I hung")), reason: flow.ReasonStall, answer: "I hung", took: 15 * time.Minute},
		"a slow tool is no stall":       {script: steps(calls("long"), say("Yes")), answer: "Yes", ran: "1", took: 20 * time.Minute},
		"a tool's timeout is only news": {script: steps(calls("slow_read"), say("Yes")), answer: "Yes", ran: "1", took: time.Minute},
		"a turn takes too long, and so does the grace turn": {
			script: steps(drone, hang), reason: flow.ReasonTurnTimeout, took: 20*time.Minute + 30*time.Second,
			then: ended(flow.TerminateReason{Kind: flow.ReasonTurnTimeout, Phase: flow.PhaseThink, ElapsedMS: 20 * 60 * 1000}),
		},
		"the run takes too long": {
			given:  func(s *stage) { s.limit(flow.Limits{Timeout: 50 * time.Minute}) },
			script: numbered("long", 3), reason: flow.ReasonTimeout, ran: "1 2 3", took: 50 * time.Minute,
		},
		"a cancel keeps what was streamed": {
			script:      steps(fake.Step{Result: say("Half").Result, Err: errHang}),
			cancelAfter: time.Second, reason: flow.ReasonCancelled, answer: "Half", took: time.Second,
		},
		"a cancel answers every call": {script: steps(calls("long", "put")), cancelAfter: time.Second, reason: flow.ReasonCancelled, ran: "1"},
		"out of tokens": {
			given:  func(s *stage) { s.run.Agent.Budget.Tokens = 5000 },
			script: steps(using(1000, calls("read a")), using(3000, calls("read b"))), reason: flow.ReasonBudget, ran: "1 2",
			then: func(t *testing.T, s *stage, _ *flow.Outcome) {
				check.Equal(t, "the second call's limit is what was left", s.script().requests[1].MaxOutputTokens/100 == 29, true)
			},
		},
		"out of money, with cached tokens at the price of others": {
			given: func(s *stage) {
				s.run.Agent.Budget.USD = 1
				s.facts(runtimes.ModelFacts{Price: &runtimes.Price{Input: new(1000.0), Output: new(1000.0)}})
			},
			script: steps(fake.Step{Result: runtimes.Result{Message: calls("read").Result.Message, Usage: runtimes.Usage{CacheRead: 900}}}),
			reason: flow.ReasonBudget, ran: "1",
		},
		"an unpriced model is not free": {given: func(s *stage) { s.run.Agent.Budget.USD = 1 }, reason: flow.ReasonFailed, code: flow.CodeUnpricedModel},
	})
}

// hook gives the verdict that an answer names.
func hook(s *stage) {
	s.run.Agent.StopHooks = []string{"lax", "strict"}
	s.hooks = map[string]verify.Hook{
		"lax": func(context.Context, verify.Report) (verify.Verdict, error) { return verify.Verdict{}, nil },
		"strict": func(_ context.Context, report verify.Report) (verify.Verdict, error) {
			if report.FinalText == "break" {
				return verify.Verdict{}, errors.New("exit status 1")
			}
			return verify.Verdict{Action: map[string]verify.Action{"veto": verify.Veto, "halt": verify.Halt}[report.FinalText], Reason: "not yet"}, nil
		},
	}
}

func schema(s *stage) {
	s.run.Agent.OutputSchema = jsontext.Value(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`)
}

func TestVerifiers(t *testing.T) {
	same := calls("read same")
	play(t, map[string]scenario{
		"a fifth identical call is vetoed": {
			script: append(slices.Repeat(steps(same), 5), say("Yes")), answer: "Yes", ran: "1 2 3 4",
			then: func(t *testing.T, s *stage, _ *flow.Outcome) {
				check.Contains(t, s.sent(5), "tool: [verifier veto] read was called 5 times")
			},
		},
		"an eighth halts":        {script: append(slices.Repeat(steps(same), 8), say("Stuck")), reason: flow.ReasonToolLoop, answer: "Stuck", ran: "1 2 3 4"},
		"eight that differ pass": {script: append(numbered("read", 8), say("Yes")), answer: "Yes", ran: "1 2 3 4 5 6 7 8"},
		"going round in circles is vetoed, and something new is not": {
			script: append(slices.Repeat(numbered("read", 2), 4), calls("read new"), say("Yes")), answer: "Yes", ran: "1 2 3 4 5 6 7 9",
		},
		"a hook vetoes, and then allows": {
			given: hook, script: steps(say("veto"), say("Yes")), answer: "Yes",
			then: func(t *testing.T, s *stage, _ *flow.Outcome) {
				check.Contains(t, s.sent(1), "user: [verifier veto] not yet")
			},
		},
		"another turn ends a streak of vetoes": {
			given:  func(s *stage) { hook(s); s.limit(flow.Limits{MaxVetoes: 2}) },
			script: steps(say("veto"), calls("read"), say("veto"), say("veto")), reason: flow.ReasonVeto, answer: "veto", ran: "1",
			then: func(t *testing.T, _ *stage, outcome *flow.Outcome) {
				check.Equal(t, "vetos", outcome.TerminateReason.Vetos, 2)
			},
		},
		"a hook halts": {
			given: hook, script: steps(say("halt")), reason: flow.ReasonStopHook, answer: "halt",
			then: ended(flow.TerminateReason{Kind: flow.ReasonStopHook, Reason: "not yet"}),
		},
		"a broken hook allows nothing": {given: hook, script: steps(say("break")), reason: flow.ReasonFailed, code: flow.CodeStopHookFailed, answer: "break"},
		"nor does a missing one":       {given: func(s *stage) { hook(s); s.hooks = nil }, reason: flow.ReasonFailed, code: flow.CodeStopHookFailed},
		"an answer is repaired": {
			given: schema, script: steps(say("One"), say(`{"n":"1"}`), say("```json\n{\"n\":1}\n```")), answer: "```json\n{\"n\":1}\n```",
			then: func(t *testing.T, s *stage, outcome *flow.Outcome) {
				check.Equal(t, "the output", string(outcome.Output), `{"n":1}`)
				check.Contains(t, s.sent(2), `"required":["n"]`, "not JSON", "integer")
			},
		},
		"repair is bounded": {given: schema, script: slices.Repeat(steps(say("{}")), 3), reason: flow.ReasonVeto, answer: "{}"},
	})
}

func TestRetries(t *testing.T) {
	garbled := fake.Fail(&runtimes.Failure{Code: runtimes.RuntimeFailure, Retryable: true})
	brokenOff := fake.Step{Result: say("Hal").Result, Err: down.Err}
	play(t, map[string]scenario{
		"an outage of minutes only delays the run, which holds no worker meanwhile": {
			given: func(s *stage) { s.limit(flow.Limits{Timeout: 30 * time.Second}) }, script: append(slices.Repeat(steps(down), 16), say("Yes")), answer: "Yes",
			then: func(t *testing.T, s *stage, outcome *flow.Outcome) {
				check.Equal(t, "it lasted minutes", time.Since(epoch) > 3*time.Minute, true)
				check.Equal(t, "waits, and attempts", []int{len(slices.Compact(s.waits)), outcome.Attempts}, []int{1, 1})
			},
		},
		"patience ends": {
			given: func(s *stage) { s.limit(flow.Limits{RetryFor: 6 * time.Second}) }, script: slices.Repeat(steps(down), 4),
			reason: flow.ReasonFailed, code: "provider_unavailable",
		},
		"a wait that is too long is not begun": {
			script: steps(fake.Fail(&runtimes.Failure{Code: runtimes.RateLimited, Retryable: true, RetryAfter: time.Hour})), reason: flow.ReasonFailed, code: "rate_limited",
		},
		"what is no outage gets few tries": {script: slices.Repeat(steps(garbled), 4), reason: flow.ReasonFailed, code: "runtime_failure"},
		"and so does what costs tokens":    {script: slices.Repeat(steps(brokenOff), 4), reason: flow.ReasonFailed, code: "provider_unavailable"},
		"a bad request gets one": {
			given:  func(s *stage) { s.run.Agent.Fallbacks = onP("b") },
			script: steps(fake.Fail(&runtimes.Failure{Code: runtimes.InvalidRequest})), reason: flow.ReasonFailed, code: "invalid_request",
		},
		"each call is priced as its own model's": {
			given: func(s *stage) {
				s.run.Agent.Fallbacks = onP("b")
				s.provider.Models = map[string]runtimes.ModelFacts{
					"m": {Price: &runtimes.Price{Input: new(1e4), Output: new(1e4)}}, "b": {Price: &runtimes.Price{Input: new(2e4), Output: new(2e4)}, ContextWindow: 9000},
				}
			},
			script: steps(using(100, calls("read")), down, down, using(100, say("Yes"))), answer: "Yes", ran: "1",
			then: func(t *testing.T, _ *stage, o *flow.Outcome) {
				check.Equal(t, "the outcome", []any{o.ServingModel, o.ContextWindow, o.EstimatedCost.USD, o.Iterations}, []any{"b", 9000, 3.0, 2})
			},
		},
	})
}
