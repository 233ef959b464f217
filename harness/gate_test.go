package harness

import (
	"context"
	"testing"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func allowing(model string, maxTokens int) contract.Policy {
	return contract.Policy{
		AllowedModels: []contract.Model{{Provider: "p", ID: model}}, AllowedProviders: []string{"p"},
		AllowedAuthOrigins: []string{"p"}, MaxOutputTokens: maxTokens,
	}
}

func TestEveryContractMustPass(t *testing.T) {
	for violation, arrange := range map[string]func(*stage){
		"model-not-allowed": func(s *stage) { // which comes before the first contract's objection to the limit
			s.policies, s.run.Agent.MaxOutputTokens = append(s.policies, allowing("other", 200)), 200
		},
		"auth-origin-not-allowed": func(s *stage) { s.provider.AuthOrigin = "personal" },
		"output-limit-exceeded":   func(s *stage) { s.run.Agent.MaxOutputTokens = 101 },
		"provider-not-allowed":    func(s *stage) { s.run.Agent.Model.Provider = "absent" },
	} {
		model := fake.New(fake.Say("Yes"))
		s := newStage(t, model)
		s.policies = []contract.Policy{allowing("m", 100)}
		arrange(s)
		reason := s.attempt(t.Context()).Error
		check.Equal(t, "the error", *reason, flow.Error{Code: flow.CodeContractViolation, Message: reason.Message, Violation: violation})
		check.Equal(t, "the story", s.fold(), []string{"started", "provider_denied main contract-violation " + violation})
		check.Equal(t, "calls", len(model.Requests()), 0)
	}
}

func TestAnOmittedLimitIsTheSmallestCap(t *testing.T) {
	for modelCap, want := range map[int]int{0: 50, 20: 20, 70: 50} {
		model := fake.New(fake.Say("Yes"))
		s := newStage(t, model)
		s.policies = []contract.Policy{allowing("m", 100), allowing("m", 50)}
		s.provider.Models = map[string]runtimes.ModelFacts{"m": {MaxOutputTokens: modelCap}}
		s.attempt(t.Context())
		check.Equal(t, "the limit sent", model.Requests()[0].MaxOutputTokens, want)
	}
}

func TestNothingIsSentBeforeItsStartIsStored(t *testing.T) {
	model := fake.New(fake.Say("Yes"))
	s := newStage(t, model)
	s.commitsLeft = 0
	s.attempt(t.Context())
	check.Equal(t, "calls", len(model.Requests()), 0)
}

func TestACancelBeforeDispatchIsADenial(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(ErrCancelled)
	s := newStage(t, fake.New())
	check.Equal(t, "the status", s.attempt(ctx).Status, flow.StatusCancelled)
	check.Equal(t, "the story", s.fold(), []string{"started", "provider_denied main aborted"})
}

func TestAPanickingRuntimeStillEndsItsCall(t *testing.T) {
	s := newStage(t, runtimes.Func(func(context.Context, *runtimes.Request, func(runtimes.Delta)) (*runtimes.Result, error) {
		panic("oh no")
	}))
	check.Equal(t, "the error", errorCode(s.attempt(t.Context())), "runtime_failure")
	check.Equal(t, "the story", s.fold(), []string{"started", "provider_request main", "provider_request_end error"})
}

func TestUsageAndCostAreSummedByCall(t *testing.T) {
	first, second := fake.Call("read", "{}"), fake.Say("Yes")
	first.Result.Usage = runtimes.Usage{Input: 1_000_000, Output: 500_000}
	second.Result.Usage = runtimes.Usage{Input: 1_000_000, CacheRead: 7, Reasoning: 3}
	for want, price := range map[flow.Cost]*runtimes.Price{
		{Status: flow.CostUnknown}:          nil,
		{USD: 4, Status: flow.CostPartial}:  {Input: new(1.0), Output: new(4.0)},
		{USD: 4, Status: flow.CostComplete}: {Input: new(1.0), Output: new(4.0), CacheRead: new(0.0)},
	} {
		s := newStage(t, fake.New(first, second))
		s.provider.Models = map[string]runtimes.ModelFacts{"m": {Price: price, ContextWindow: 2_000_000}}
		outcome := s.attempt(t.Context())
		check.Equal(t, "the cost", *outcome.EstimatedCost, want)
		check.Equal(t, "the breakdown", outcome.TokenBreakdown, runtimes.Usage{Input: 2_000_000, Output: 500_000, CacheRead: 7, Reasoning: 3})
		check.Equal(t, "total, context and window", []int{outcome.TotalTokens, outcome.ContextTokens, outcome.ContextWindow}, []int{2_500_007, 1_000_007, 2_000_000})
	}
}
