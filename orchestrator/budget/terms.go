package budget

import (
	"context"
	"fmt"
	"time"

	"github.com/flowfleet/flowfleet/flow"
)

// SetBudgets makes the tenants' budgets those of the whole fleet, from now on.
func (b *Books) SetBudgets(ctx context.Context, tenants map[string]flow.Tenant) error {
	for name, tenant := range tenants {
		if err := b.setBudget(ctx, name, tenant.Budget); err != nil {
			return fmt.Errorf("set the budget of the tenant %s: %w", name, err)
		}
	}
	return nil
}

func (b *Books) setBudget(ctx context.Context, tenant string, terms flow.Allowance) error {
	cell := b.account(tenant)
	stored, err := cell.Read(ctx)
	if err != nil || !stored.Opened && terms == (flow.Allowance{}) {
		return err
	}
	defer b.callLine(tenant)
	if stored.Terms == terms {
		return nil
	}
	defer cell.Notify()
	return b.exclusively(ctx, func() error { return b.changeTerms(ctx, tenant, terms) })
}

// changeTerms needs the lock, so that no call is booked between the reading of the usage and the account's start.
func (b *Books) changeTerms(ctx context.Context, tenant string, terms flow.Allowance) error {
	if err := b.count(ctx); err != nil {
		return err
	}
	fresh, err := b.openAccount(ctx, tenant, terms)
	if err != nil {
		return err
	}
	_, err = b.account(tenant).Update(ctx, func(a *account) bool {
		switch {
		case terms == flow.Allowance{}: // it goes on counting, so that putting the budget back resets nothing
			a.Terms.Budget = terms.Budget
		case a.Opened && a.Terms.Per == terms.Per:
			a.Terms = terms
		default:
			fresh.Leases = a.Leases
			*a = fresh
		}
		return true
	})
	return err
}

// openAccount returns an account that starts with the usage of the whole days in its period.
func (b *Books) openAccount(ctx context.Context, tenant string, terms flow.Allowance) (account, error) {
	a := account{Opened: true, Terms: terms, Through: b.reader.Through}
	a.turn(time.Now())
	first, last, err := flow.UsageQuery{Since: flow.DayOf(a.Since)}.Days(time.Now())
	if err != nil || first.Before(a.Since) {
		return a, err
	}
	sheets, err := b.sheets(ctx, tenant, first, last)
	for _, s := range sheets {
		a.Through = max(a.Through, s.Through)
		for _, row := range s.Rows {
			a.Spent = a.Spent.Plus(flow.Budget{Tokens: row.TotalTokens, USD: row.USD})
		}
	}
	return a, err
}
