package gate

import (
	"cmp"
	"context"
	"errors"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
)

// ErrOutOfBudget means that a call must wait until its tenant's budget has room.
var ErrOutOfBudget = errors.New("the tenant's budget has nothing left")

// A Purse is the budget that all of a tenant's runs share.
type Purse interface {
	// Limit returns the whole budget for a period, which is zero if there is none.
	Limit(ctx context.Context) (flow.Budget, error)
	// Reserve sets an amount aside until settle is called, or returns [ErrOutOfBudget].
	Reserve(ctx context.Context, need flow.Budget) (settle func(used flow.Budget), err error)
}

// A Throttle keeps the fleet's calls within their providers' limits.
type Throttle interface {
	// Enter queues a call that is expected to use so many tokens. It may start once admitted is closed.
	// leave must be called whether it does or not.
	Enter(provider string, limits runtimes.Limits, tokens int) (admitted <-chan struct{}, leave func(tokens int))
}

// Under returns a gate whose calls are paid from a purse, and wait for a throttle.
func (g *Gate) Under(purse Purse, throttle Throttle) *Gate {
	bound := *g
	bound.purse, bound.throttle = purse, throttle
	return &bound
}

// admit takes a call past its run's budget, its tenant's and its provider's limits. If there is neither
// a denial nor an error, settle must be called. A denial with no error leaves other models to be tried.
func (d *dispatch) admit(ctx context.Context) (_ *journal.Denial, settle func(used flow.Budget), err error) {
	var tenant flow.Budget
	if d.gate.purse != nil {
		if tenant, err = d.gate.purse.Limit(ctx); err != nil {
			return nil, nil, cmp.Or(context.Cause(ctx), err)
		}
	}
	if denial, err := d.fit(tenant); denial != nil {
		return denial, nil, err
	}
	pay := func(flow.Budget) {}
	if d.shared {
		if pay, err = d.gate.purse.Reserve(ctx, d.atMost()); err != nil {
			return nil, nil, err
		}
	}
	if d.gate.throttle == nil || d.provider.Limits == (runtimes.Limits{}) {
		return nil, pay, nil
	}
	admitted, leave := d.gate.throttle.Enter(d.Model.Provider, d.provider.Limits, d.expected().Total())
	settle = func(used flow.Budget) {
		leave(used.Tokens)
		pay(used)
	}
	if err := d.await(ctx, admitted); err != nil {
		settle(flow.Budget{})
		return nil, nil, err
	}
	return nil, settle, nil
}

// await commits before it waits, so that what the run has done is safe, and a cancel can find it.
func (d *dispatch) await(ctx context.Context, admitted <-chan struct{}) error {
	select {
	case <-admitted:
		return nil
	default:
	}
	if err := d.Journal.Commit(ctx); err != nil {
		return err
	}
	ctx, resume := d.Pause(ctx)
	defer resume()
	select {
	case <-admitted:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
