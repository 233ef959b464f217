// Package budget counts what each tenant spends, and holds it to its budget.
//
// The journals are the only source of spend. Coordinators add their model calls up in the [Books],
// where each total remembers the last entry that it includes. So a call counts once, whoever dies and
// however many coordinators there are.
//
// What is not counted yet is covered by leases. Each worker's [Wallets] reserve calls from a block
// that a coordinator has lent them, and report back only what is not in a journal by then.
package budget

import (
	"maps"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// blocks is into how many parts what is left of a budget is cut, of which a worker may keep one free.
const blocks = 16

// An account is the stored state of a tenant's budget. It does no I/O.
type account struct {
	// Opened means that the tenant has had a budget. Runs may wait for one that has been removed.
	Opened bool           `json:"opened"`
	Terms  flow.Allowance `json:"terms"`
	// Spent is from the start of the period, Since, up to the journal entry at Through.
	Spent   flow.Budget `json:"spent"`
	Since   time.Time   `json:"since"`
	Through uint64      `json:"through"`
	// Leases are by worker.
	Leases map[string]lease `json:"leases"`
}

type lease struct {
	Amount flow.Budget `json:"amount"`
	// Number is that of the request which last changed it.
	Number uint64 `json:"number"`
}

// openCalls is what each worker's calls under way will be charged if they are lost.
type openCalls map[string]flow.Budget

// turn starts the period that holds now, if that is a later one.
func (a *account) turn(now time.Time) (changed bool) {
	start, _ := a.Terms.Per.Around(now)
	if changed = start.After(a.Since); changed {
		a.Since, a.Spent = start, flow.Budget{}
	}
	return changed
}

func (a *account) book(charges []bus.Charge) (changed bool) {
	through := a.Through
	for _, charge := range charges {
		if !a.Opened || charge.Seq <= through {
			continue
		}
		if a.turn(charge.At); !charge.At.Before(a.Since) {
			a.Spent = a.Spent.Plus(charge.Spend.Charge())
		}
		a.Through, changed = charge.Seq, true
	}
	return changed
}

// committed returns what is spent or may be. A lost worker has no lease, but its calls will be charged.
func (a *account) committed(open openCalls) flow.Budget {
	sum := a.Spent
	for _, lease := range a.Leases {
		sum = sum.Plus(lease.Amount)
	}
	for worker, charge := range open {
		if _, leased := a.Leases[worker]; !leased {
			sum = sum.Plus(charge)
		}
	}
	return sum
}

// reclaim ends the leases of lost workers. All that they journaled must have been booked.
func (a *account) reclaim(lost func(worker string) bool) (changed bool) {
	before := len(a.Leases)
	maps.DeleteFunc(a.Leases, func(worker string, _ lease) bool { return lost(worker) })
	return len(a.Leases) < before
}

// lend replaces a worker's lease. All that it had journaled when it asked must have been booked.
//
// A call is let through while anything is left, even if that is less than it needs, so the whole
// budget can be spent. Every other call is then covered in full, and no more are let through until
// this one is too, so the budget is passed by less than that one call's cost.
func (a *account) lend(req bus.LeaseRequest, open openCalls) (grant bus.Grant, changed bool) {
	before, known := a.Leases[req.Worker]
	if req.Number < before.Number {
		return bus.Grant{Scarce: true}, false
	}
	if a.Leases == nil {
		a.Leases = map[string]lease{}
	}
	a.Leases[req.Worker] = lease{}
	limit, others, amount := a.Terms.Budget, a.committed(open), req.Held.Plus(req.Free)
	for _, need := range req.Needs {
		if limit.Exhausted(others.Plus(amount)) {
			break
		}
		amount = amount.Plus(need)
		grant.Calls++
	}
	block, _ := limit.Share(others.Plus(amount).Minus(req.Free), blocks)
	grant.Scarce = limit.Exhausted(others.Plus(amount)) || !block.Covers(req.Usual)
	if !grant.Scarce && req.Usual != (flow.Budget{}) {
		grant.Extra = block.Beyond(req.Free)
	}
	amount = amount.Plus(grant.Extra)
	a.Leases[req.Worker] = lease{Amount: amount, Number: req.Number}
	return grant, !known || amount != before.Amount
}

func (a *account) status(now time.Time) *flow.BudgetStatus {
	limit := a.Terms.Budget
	if limit == (flow.Budget{}) {
		return nil
	}
	a.turn(now)
	_, resets := a.Terms.Per.Around(now)
	return &flow.BudgetStatus{
		Per: a.Terms.Per, Resets: resets, USD: flow.BalanceOf(limit.USD, a.Spent.USD), Tokens: flow.BalanceOf(limit.Tokens, a.Spent.Tokens),
	}
}
