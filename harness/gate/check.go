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

// prepare completes the request, and describes it for the contracts and the ledger.
func (d *dispatch) prepare() {
	req := &d.Request
	req.Model = d.Model.Model
	if req.MaxOutputTokens == 0 {
		req.MaxOutputTokens = d.facts.MaxOutputTokens
		for _, c := range d.gate.contracts {
			req.MaxOutputTokens = min(cmp.Or(req.MaxOutputTokens, c.MaxOutputTokens()), c.MaxOutputTokens())
		}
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
}

func (d *dispatch) assert(route contract.Route) error {
	route.ModelMaxOutputTokens = d.facts.MaxOutputTokens
	for _, c := range d.gate.contracts {
		if err := c.Assert(route); err != nil {
			return err
		}
	}
	return nil
}

func (d *dispatch) checkFidelity() error {
	if len(d.gate.contracts) == 0 || !d.call.UnenforcedLimit || d.provider.AllowUnenforcedLimit {
		return nil
	}
	return &contract.Violation{Code: contract.InvalidRequestLimit, Message: fmt.Sprintf(
		"provider %q cannot enforce an output limit; to use it under a contract anyway, set its allow_unenforced_limit", d.Model.Provider)}
}

// beforeSend checks the exact bytes of the request, whatever the runtime and its extra fields have
// made of it, and only then shows them to the observer.
func (d *dispatch) beforeSend(ctx context.Context, payload runtimes.Payload) error {
	if len(d.gate.contracts) > 0 {
		sent, err := contract.ReadPayload(contract.API(payload.API), payload.Body, d.call.Route())
		if err == nil {
			err = d.assert(sent)
		}
		if err != nil {
			d.refused = violation(err)
			return err
		}
		if sent.MaxOutputTokens != d.call.MaxOutputTokens || sent.Thinking != d.call.Thinking || sent.Thinking && sent.ThinkingLevel != d.call.ThinkLevel {
			d.sent = new(d.call)
			d.sent.MaxOutputTokens, d.sent.Thinking, d.sent.ThinkLevel = sent.MaxOutputTokens, sent.Thinking, sent.ThinkingLevel
		}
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
