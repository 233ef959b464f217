package harness

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Gate is the only way from a run to a model. It keeps the providers to itself, so that no code
// can reach one without the contracts being checked and the call being journaled.
type Gate struct {
	providers map[string]runtimes.Provider
	contracts []*contract.Contract
}

// NewGate returns a gate to the providers, with no contract.
func NewGate(providers map[string]runtimes.Provider) *Gate {
	return &Gate{providers: maps.Clone(providers)}
}

// With returns a gate that enforces the policies as well as those of g. It copies them, so later
// changes have no effect.
func (g *Gate) With(policies ...contract.Policy) (*Gate, error) {
	stricter := &Gate{providers: g.providers, contracts: slices.Clip(g.contracts)}
	for _, policy := range policies {
		c, err := contract.Snapshot(policy)
		if err != nil {
			return nil, err
		}
		stricter.contracts = append(stricter.contracts, c)
	}
	return stricter, nil
}

// call makes at most one provider request. Its start is stored before the runtime sees it, and its
// end is added to the journal whatever happens.
func (g *Gate) call(ctx context.Context, r *Run, req *runtimes.Request) error {
	if ctx.Err() != nil {
		r.add(journal.Record{Denial: &journal.Denial{Reason: flow.DeniedByAbort}})
		return context.Cause(ctx)
	}
	model := r.state.Run.Agent.Model
	provider := g.providers[model.Provider]
	facts := provider.Models[model.Model]
	if req.MaxOutputTokens == 0 {
		req.MaxOutputTokens = g.outputLimit(facts)
	}
	if violation := g.check(model, provider, req); violation != nil {
		r.add(journal.Record{Denial: &journal.Denial{Reason: flow.DeniedByContract, Violation: string(violation.Code)}})
		return &flow.Error{Code: flow.CodeContractViolation, Message: violation.Message, Violation: string(violation.Code)}
	}
	if provider.Runtime == nil {
		known := strings.Join(slices.Sorted(maps.Keys(g.providers)), ", ")
		return flow.Errorf(flow.CodeUnknownProvider, "the worker has no provider %q; it has: %s", model.Provider, known)
	}

	start := &journal.CallStart{Purpose: flow.PurposeMain, Model: model, MaxOutputTokens: req.MaxOutputTokens, ContextWindow: facts.ContextWindow}
	if r.state.Failures > 0 {
		start.Purpose = flow.PurposeRetry
	}
	r.add(journal.Record{CallStart: start})
	if err := r.deps.Journal.Commit(ctx); err != nil {
		return err
	}
	end, err := dispatch(ctx, r, provider.Runtime, req)
	if end.Result != nil {
		end.Cost = cost(facts.Price, end.Result.Usage)
	}
	r.add(journal.Record{CallEnd: end})
	return err
}

// outputLimit returns the smallest of the contracts' caps and the model's, or zero if there is none.
func (g *Gate) outputLimit(facts runtimes.ModelFacts) int {
	limit := facts.MaxOutputTokens
	for _, c := range g.contracts {
		if limit == 0 || c.MaxOutputTokens() < limit {
			limit = c.MaxOutputTokens()
		}
	}
	return limit
}

func (g *Gate) check(model runtimes.ModelRef, provider runtimes.Provider, req *runtimes.Request) *contract.Violation {
	route := contract.Route{
		Model:                contract.Model{Provider: model.Provider, ID: req.Model},
		Provider:             model.Provider,
		AuthOrigin:           provider.AuthOrigin,
		MaxOutputTokens:      req.MaxOutputTokens,
		ModelMaxOutputTokens: provider.Models[model.Model].MaxOutputTokens,
	}
	for _, c := range g.contracts {
		if violation, denied := errors.AsType[*contract.Violation](c.Assert(route)); denied {
			return violation
		}
	}
	return nil
}

func cost(price *runtimes.Price, usage runtimes.Usage) flow.Cost {
	if price == nil || usage.Total() == 0 {
		return flow.Cost{Status: flow.CostUnknown}
	}
	usd, complete := price.Cost(usage)
	if !complete {
		return flow.Cost{USD: usd, Status: flow.CostPartial}
	}
	return flow.Cost{USD: usd, Status: flow.CostComplete}
}
