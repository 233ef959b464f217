package flow

import (
	"cmp"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
)

// UsageDays is for how many days usage is kept.
const UsageDays = 400

// AllTenants stands in the place of a tenant in the subject of [VerbUsage], to get a [TenantList].
// No tenant can have that name, so only an operator's permissions reach it.
const AllTenants = "~all"

// A TenantList names the fleet's tenants.
type TenantList struct {
	Tenants []string `json:"tenants"`
}

// A UsageQuery asks what a tenant spent from one day to another, both included. Days are of the
// form 2006-01-02, in UTC. The default is the last 31.
type UsageQuery struct {
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
}

// Days returns the first and the last of the days that are asked for and can have any usage.
func (q UsageQuery) Days(now time.Time) (first, last time.Time, err error) {
	today := now.UTC().Truncate(day)
	last, err = time.Parse(time.DateOnly, cmp.Or(q.Until, DayOf(today)))
	if err == nil {
		first, err = time.Parse(time.DateOnly, cmp.Or(q.Since, DayOf(last.Add(-30*day))))
	}
	switch {
	case err != nil:
		return first, last, Errorf(CodeInvalidRequest, "since and until must be days, such as %s", DayOf(today))
	case first.After(last):
		return first, last, Errorf(CodeInvalidRequest, "since, %s, is after until, %s", DayOf(first), DayOf(last))
	}
	if oldest := today.Add(-(UsageDays - 1) * day); first.Before(oldest) {
		first = oldest
	}
	if last.After(today) {
		last = today
	}
	return first, last, nil
}

// DayOf returns the day of a time, as usage names it.
func DayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// A UsageReport is what a tenant has spent, and how its budget stands.
type UsageReport struct {
	Tenant string `json:"tenant"`
	Since  string `json:"since"`
	Until  string `json:"until"`
	// Rows are in order of day, agent and model. Total is their sum.
	Rows   []UsageRow    `json:"rows"`
	Total  Tally         `json:"total"`
	Budget *BudgetStatus `json:"budget,omitempty"`
	// Next, if set, is the Since with which to ask for the days that did not fit.
	Next string `json:"next,omitempty"`
}

// A UsageRow is what one agent spent on one model in a day. A subagent's calls count under its own
// name, and a direct call under none.
type UsageRow struct {
	Day   string `json:"day,omitempty"`
	Agent string `json:"agent"`
	// Model is the PROVIDER:MODEL that was asked for.
	Model string `json:"model"`
	Tally
}

// Compare orders rows by day, agent and model.
func (r UsageRow) Compare(other UsageRow) int {
	return cmp.Or(strings.Compare(r.Day, other.Day), strings.Compare(r.Agent, other.Agent), strings.Compare(r.Model, other.Model))
}

// A Tally adds up the model calls that used tokens.
type Tally struct {
	Calls          int            `json:"calls"`
	TotalTokens    int            `json:"total_tokens"`
	TokenBreakdown runtimes.Usage `json:"token_breakdown"`
	USD            float64        `json:"usd"`
	// EstimatedCalls were lost or cut short, or their provider reported no usage.
	EstimatedCalls int `json:"estimated_calls"`
	// UnpricedCalls went to a model with no price, or only part of one, so USD is too low.
	UnpricedCalls int `json:"unpriced_calls"`
}

// TallyOf returns the tally of one call.
func TallyOf(spend Spend) Tally {
	t := Tally{Calls: 1, TotalTokens: spend.Usage.Total(), TokenBreakdown: spend.Usage, USD: spend.Charge().USD}
	if spend.UsageSource == UsageEstimated {
		t.EstimatedCalls = 1
	}
	if spend.Cost.Status != CostComplete && spend.Surcharge == 0 {
		t.UnpricedCalls = 1
	}
	return t
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(u Tally) Tally {
	return Tally{
		Calls: t.Calls + u.Calls, TotalTokens: t.TotalTokens + u.TotalTokens, TokenBreakdown: t.TokenBreakdown.Plus(u.TokenBreakdown),
		USD: t.USD + u.USD, EstimatedCalls: t.EstimatedCalls + u.EstimatedCalls, UnpricedCalls: t.UnpricedCalls + u.UnpricedCalls,
	}
}

// A BudgetStatus is a tenant's budget in the present period.
type BudgetStatus struct {
	Per Period `json:"per,omitempty"`
	// Resets is when the period ends.
	Resets time.Time `json:"resets,omitzero"`
	// USD and Tokens are set if the budget bounds them.
	USD    *Balance[float64] `json:"usd,omitempty"`
	Tokens *Balance[int]     `json:"tokens,omitempty"`
}

// A Balance is one bound of a budget. It takes no account of calls under way.
type Balance[T int | float64] struct {
	Limit T `json:"limit"`
	Spent T `json:"spent"`
	Left  T `json:"left"`
}

// BalanceOf returns nil for a limit of zero, which is none.
func BalanceOf[T int | float64](limit, spent T) *Balance[T] {
	if limit == 0 {
		return nil
	}
	return &Balance[T]{Limit: limit, Spent: spent, Left: max(0, limit-spent)}
}
