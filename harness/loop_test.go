package harness

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func TestARetryWaitsAsLongAsTheProviderAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, fake.New(fake.Fail(&runtimes.Failure{Retryable: true, RetryAfter: time.Minute}), fake.Say("Yes")))
		check.Equal(t, "whole seconds taken", s.attempt(t.Context()).DurationMS/1000, 60)
		check.Equal(t, "the story", s.fold(), []string{
			"started", "provider_request main", "provider_request_end error", "waiting", "resumed", "provider_request retry", "provider_request_end completed", "message Yes",
		})
	})
}

func TestToolFaultsAreNewsForTheModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := fake.New(fake.Calls(
			runtimes.ToolCall{Name: "absent"}, runtimes.ToolCall{Name: "write", Args: `{"a":`}, runtimes.ToolCall{Name: "panic"},
			runtimes.ToolCall{Name: "slow_read"}, runtimes.ToolCall{Name: "slow_write"}, runtimes.ToolCall{Name: "read"},
		), fake.Say("Noted"))
		s := newStage(t, model)
		outcome := s.attempt(t.Context())
		check.Equal(t, "the answer", outcome.FinalText, "Noted")
		check.Equal(t, "tools run", slices.Sorted(slices.Values(s.effects)), []string{"panic t:r:3", "read t:r:6", "slow_read t:r:4", "slow_write t:r:5"})
		for i, want := range []string{"absent", "JSON", "oh no", "1m0s", "outcome unknown", "ok"} {
			result := model.Requests()[1].Messages[2+i]
			check.Contains(t, result.Content.String(), want)
			check.Equal(t, want+" is an error", result.IsError, want != "ok")
			check.Equal(t, want+" is unknown", outcome.ToolTimeline[i].Error == flow.OutcomeUnknown, want == "outcome unknown")
		}
	})
}

func TestACancelLeavesEveryToolCallAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(ErrCancelled) })
		s := newStage(t, fake.New(fake.Calls(runtimes.ToolCall{Name: "slow_write"}, runtimes.ToolCall{Name: "write"})))
		check.Equal(t, "the status", s.attempt(ctx).Status, flow.StatusCancelled)
		check.Equal(t, "the story", s.fold()[3:], []string{
			"tool_call_start slow_write", "tool_call_done slow_write outcome_unknown", "tool_call_start write", "tool_call_done write no result: the",
		})
		check.Equal(t, "tools run", s.effects, []string{"slow_write t:r:1"})
	})
}

// The worker dies in each commit in turn, both before and after that commit is stored.
func TestAnEffectIsNeverRepeatedBlindly(t *testing.T) {
	for _, storeLast := range []bool{false, true} {
		for commits := 0; ; commits++ {
			s := newScriptedStage(t, calls("write", "read"), calls("write"), say("Done"))
			s.commitsLeft, s.storeLast = commits, storeLast
			if s.attempt(t.Context()) != nil {
				check.Equal(t, "commits in a run with no crash", commits, 7)
				break
			}
			check.Equal(t, "the answer", s.attempt(t.Context()).FinalText, "Done")
			story := strings.Join(s.fold(), "\n")
			check.Equal(t, "calls that were not closed", strings.Count(story, "provider_request "), 3+strings.Count(story, "provider_request_end lost"))
			for _, key := range []string{"write t:r:1", "write t:r:3"} {
				times := strings.Count(strings.Join(s.effects, "\n"), key)
				if times > 1 || times == 0 && !strings.Contains(story, flow.OutcomeUnknown) {
					t.Fatalf("%s ran %d times, and the journal has:\n%s", key, times, story)
				}
			}
		}
	}
}

func TestAForcedToolIsForcedOnlyOnce(t *testing.T) {
	for _, free := range []bool{true, false} {
		model := fake.New(fake.Call("read", "{}"), fake.Say("Yes"))
		s, later := newStage(t, model), runtimes.ToolChoice{}
		if !free {
			s.provider.Runtime, later.Mode = runtimes.Func(model.Stream), runtimes.ChooseNone
		}
		s.run.Agent.ToolChoice = runtimes.ToolChoice{Mode: runtimes.ChooseTool, Name: "read"}
		s.attempt(t.Context())
		check.Equal(t, "the first choice", model.Requests()[0].ToolChoice, s.run.Agent.ToolChoice)
		check.Equal(t, "the second", model.Requests()[1].ToolChoice, later)
	}
}

func TestWhatAProviderReportsReachesTheOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, answer := fake.Call("read", "{}"), fake.Say("Yes")
		for _, step := range []*fake.Step{&call, &answer} {
			step.Result.Usage.Input, step.Result.CostUSD, step.Result.Warnings = 1, new(0.25), []string{"seed was not sent"}
		}
		s := newStage(t, fake.New(fake.Fail(&runtimes.Failure{Retryable: true, Usage: runtimes.Usage{Input: 5}}), call, answer))
		s.provider.Models = map[string]runtimes.ModelFacts{"m": {Price: &runtimes.Price{Input: new(1e6)}}}
		outcome := s.attempt(t.Context())
		check.Equal(t, "tokens, with the failed call's", outcome.TotalTokens, 7)
		check.Equal(t, "the cost, as reported where it is", *outcome.EstimatedCost, flow.Cost{USD: 5.5, Status: flow.CostComplete})
		check.Equal(t, "warnings", outcome.Warnings, []string{"seed was not sent"})
	})
}
