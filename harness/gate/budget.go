package gate

import (
	"cmp"
	"math"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// leastOutput is the smallest output limit that is worth a call.
	leastOutput = 16
	// usualOutput is the limit for a call that needs one, to a model whose own is not known.
	usualOutput = 4096
	// ampleCalls is how many calls with no output limit a tenant's budget must have room for, if they
	// are to go without one. With fewer, their reservations would keep runs from working side by side.
	ampleCalls = 256
)

// fit prepares a call for its run's budget and its tenant's.
func (d *dispatch) fit(tenant flow.Budget) (*journal.Denial, error) {
	run, price := d.Journal.State().Run.Agent.Budget, d.facts.Price
	both := run.Tighter(tenant)
	if d.shared = tenant != (flow.Budget{}); both == (flow.Budget{}) {
		return nil, nil
	}
	if both.USD > 0 && (price == nil || price.Input == nil || price.Output == nil) {
		unpriced := flow.Errorf(flow.CodeUnpricedModel, "%s has no price for input and output, so a budget in USD cannot bound it", d.Model)
		return &journal.Denial{Call: d.call, Reason: flow.DeniedByBudget, Error: unpriced}, nil
	}
	if part, _ := tenant.Share(flow.Budget{}, ampleCalls); !part.Covers(tenant.Counted(d.atMost())) {
		d.insistOnLimit()
	}
	return d.ration(run)
}

// ration fits a call into what is left of its run's budget, by lowering its output limit if need be.
func (d *dispatch) ration(budget flow.Budget) (*journal.Denial, error) {
	state := d.Journal.State()
	affordable := math.Inf(1)
	if budget.Tokens > 0 {
		affordable = float64(budget.Tokens - state.Spent.Tokens - d.PromptTokens)
	}
	if budget.USD > 0 {
		if left := budget.USD - state.Spent.USD - d.estimate(0).Charge().USD; left <= 0 {
			affordable = 0
		} else {
			affordable = min(affordable, left*1e6 / *d.facts.Price.Output)
		}
	}
	// One call may pass a run's budget. Subagents work side by side, so each must keep to its share.
	if state.Run.Parent != nil && affordable < float64(d.longestReply()) {
		d.insistOnLimit()
	}
	switch limit := cmp.Or(d.call.MaxOutputTokens, d.facts.SafeOutputTokens, usualOutput); {
	case affordable < float64(min(limit, leastOutput)):
		return &journal.Denial{Call: d.call, Reason: flow.DeniedByBudget}, Stop(flow.ReasonBudget)
	case affordable < float64(limit):
		d.limitOutput(int(affordable))
		d.rationed = true
	}
	return nil, nil
}

// insistOnLimit gives a call an output limit, if it has none and its runtime can take one.
func (d *dispatch) insistOnLimit() {
	if d.call.MaxOutputTokens > 0 || d.provider.Runtime.Capabilities().OutputLimit == runtimes.Unavailable {
		return
	}
	limit := cmp.Or(d.facts.SafeOutputTokens, usualOutput)
	if window := d.facts.ContextWindow; window > 0 { // some servers refuse a limit that the window has no room for
		limit = min(limit, max((window-d.PromptTokens)/2, leastOutput))
	}
	d.limitOutput(limit)
}

func (d *dispatch) limitOutput(tokens int) {
	d.call.MaxOutputTokens, d.Request.MaxOutputTokens = tokens, tokens
}
