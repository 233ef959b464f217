package gate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// newDispatch completes a pass's request, and describes it for the contracts and the ledger.
func (g *Gate) newDispatch(p Pass) *dispatch {
	provider := g.providers[p.Model.Provider]
	d := &dispatch{Pass: p, gate: g, provider: provider, facts: provider.Facts(p.Model.Model)}
	req := &d.Request
	req.Model = d.Model.Model
	if req.MaxOutputTokens == 0 {
		req.MaxOutputTokens = d.facts.MaxOutputTokens
		for _, c := range d.gate.contracts {
			req.MaxOutputTokens = min(cmp.Or(req.MaxOutputTokens, d.facts.SafeOutputTokens, c.MaxOutputTokens()), c.MaxOutputTokens())
		}
	}
	if p.Ceiling > 0 {
		req.MaxOutputTokens = min(cmp.Or(req.MaxOutputTokens, p.Ceiling), p.Ceiling)
	}
	level := contract.Level(req.ThinkLevel)
	d.call = flow.Call{
		Purpose:         d.Purpose,
		Provider:        d.Model.Provider,
		Model:           d.Model.Model,
		AuthOrigin:      cmp.Or(d.provider.AuthOrigin, d.Model.Provider),
		MaxOutputTokens: req.MaxOutputTokens,
		Thinking:        level != "" && level != contract.LevelOff,
		ThinkLevel:      level,
		UnenforcedLimit: d.provider.Runtime != nil && d.provider.Runtime.Capabilities().OutputLimit != runtimes.Native,
		Contracts:       d.gate.hashes,
	}
	if !d.Sees {
		req.Messages, d.call.OmittedToolImages = withoutToolImages(req.Messages)
	}
	return d
}

func (d *dispatch) assert(route contract.Route) error {
	route.ModelMaxOutputTokens = d.facts.MaxOutputTokens
	return contract.AssertAll(route, d.gate.contracts...)
}

func (d *dispatch) checkRoute() error {
	if err := d.assert(d.call.Route()); err != nil {
		return err
	}
	if len(d.gate.contracts) == 0 || !d.call.UnenforcedLimit || d.provider.AllowUnenforcedLimit {
		return nil
	}
	return &contract.Violation{Code: contract.InvalidRequestLimit, Message: fmt.Sprintf(
		"provider %q cannot enforce an output limit; to use it under a contract anyway, set its allow_unenforced_limit", d.Model.Provider)}
}

// beforeSend reads the exact bytes of the request, whatever the runtime and its extra fields have made
// of it. They must pass the contracts, if there are any, and the ledger goes by them in any case.
// Only then are they shown to the observer.
func (d *dispatch) beforeSend(ctx context.Context, payload runtimes.Payload) error {
	route, err := contract.ReadPayload(contract.API(payload.API), payload.Body, d.call.Route())
	if len(d.gate.contracts) > 0 {
		if err = cmp.Or(err, d.assert(route)); err != nil {
			d.refused = violation(err)
			return err
		}
	}
	sent := d.call
	sent.Model, sent.MaxOutputTokens, sent.Thinking = route.Model.ID, route.MaxOutputTokens, route.Thinking
	if route.Thinking || d.call.Thinking {
		sent.ThinkLevel = route.ThinkingLevel
	}
	if err != nil && sent.MaxOutputTokens > 0 { // the lack of a limit shows by itself
		sent.Irregular = violation(err).Violation
	}
	if d.meter.limit = sent.MaxOutputTokens; sent.Route() != d.call.Route() || sent.Irregular != "" {
		d.sent = new(sent)
	}
	if d.gate.observe != nil {
		d.gate.observe(ctx, d.requestID, runtimes.Payload{API: payload.API, Body: bytes.Clone(payload.Body)})
	}
	return nil
}

func violation(err error) *flow.Error {
	reason := flow.Errorf(flow.CodeContractViolation, "%v", err)
	if v, ok := errors.AsType[*contract.Violation](err); ok {
		reason.Violation = string(v.Code)
	}
	return reason
}
