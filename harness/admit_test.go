package harness

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

// A slowThrottle admits each call after this long.
type slowThrottle time.Duration

func (d slowThrottle) Enter(string, runtimes.Limits, int) (<-chan struct{}, func(int)) {
	admitted := make(chan struct{})
	timer := time.AfterFunc(time.Duration(d), func() { close(admitted) })
	return admitted, func(int) { timer.Stop() }
}

func TestAWaitForAProvidersLimitsIsNeitherAStallNorPartOfTheTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, fake.New(fake.Say("done")))
		s.provider.Limits.Concurrent = 1
		s.gate = gate.New(s.providers(), nil).Under(nil, slowThrottle(flow.DefaultLimits().TurnTimeout+time.Minute))
		check.Equal(t, "the status", s.attempt(t.Context()).Status, flow.StatusCompleted)
	})
}

// An openPurse refuses nothing, and notes what was reserved and then used.
type openPurse struct {
	limit  flow.Budget
	tokens []int
}

func (p *openPurse) Limit(context.Context) (flow.Budget, error) { return p.limit, nil }

func (p *openPurse) Reserve(_ context.Context, need flow.Budget) (func(flow.Budget), error) {
	return func(used flow.Budget) { p.tokens = append(p.tokens, need.Tokens, used.Tokens) }, nil
}

func TestACallWithNoOutputLimitIsReservedForInFull(t *testing.T) {
	for name, tc := range map[string]struct{ budget, limit, output int }{
		"an ample budget changes nothing": {budget: 1e9, limit: 0, output: 128 << 10},
		"a tight one brings a limit":      {budget: 1e6, limit: 4096, output: 4096},
	} {
		t.Run(name, func(t *testing.T) {
			reply := fake.Say("done")
			reply.Result.Usage = runtimes.Usage{Input: 7, Output: 3}
			model, purse := fake.New(reply), &openPurse{limit: flow.Budget{Tokens: tc.budget}}
			s := newStage(t, model)
			s.gate = gate.New(s.providers(), nil).Under(purse, nil)
			s.attempt(t.Context())
			req := model.Requests()[0]
			check.Equal(t, "the limit sent", req.MaxOutputTokens, tc.limit)
			check.Equal(t, "reserved and used", purse.tokens, []int{gate.PromptTokens(&req)*gate.BytesPerToken + tc.output, 10})
		})
	}
}
