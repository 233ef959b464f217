package gate

import (
	"cmp"
	"math"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

const (
	// leastOutput is the smallest output limit that is worth a call.
	leastOutput = 16
	// usualOutput is what a call with no output limit is expected to write at most.
	usualOutput = 4096
)

// ration fits a call into what is left of its run's budget, by lowering its output limit if need be.
// A denial with no error leaves other models to be tried.
func (d *dispatch) ration() (*journal.Denial, error) {
	state := d.Journal.State()
	budget, price := state.Run.Agent.Budget, d.facts.Price
	if budget == (flow.Budget{}) {
		return nil, nil
	}
	affordable := math.Inf(1)
	if budget.Tokens > 0 {
		affordable = float64(budget.Tokens - state.Spent.Tokens - d.PromptTokens)
	}
	if budget.USD > 0 {
		if price == nil || price.Input == nil || price.Output == nil {
			unpriced := flow.Errorf(flow.CodeUnpricedModel, "%s has no price for input and output, so a budget in USD cannot bound it", d.Model)
			return &journal.Denial{Call: d.call, Reason: flow.DeniedByBudget, Error: unpriced}, nil
		}
		if left := budget.USD - state.Spent.USD - d.estimate(0).Charge().USD; left <= 0 {
			affordable = 0
		} else {
			affordable = min(affordable, left*1e6 / *price.Output)
		}
	}
	switch limit := cmp.Or(d.call.MaxOutputTokens, d.facts.SafeOutputTokens, usualOutput); {
	case affordable < float64(min(limit, leastOutput)):
		return &journal.Denial{Call: d.call, Reason: flow.DeniedByBudget}, Stop(flow.ReasonBudget)
	case affordable < float64(limit):
		d.call.MaxOutputTokens, d.Request.MaxOutputTokens, d.rationed = int(affordable), int(affordable), true
	}
	return nil, nil
}
