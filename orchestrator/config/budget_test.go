package config_test

import (
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
)

func TestBudgetsAndLimits(t *testing.T) {
	t.Chdir(t.TempDir())
	c, err := load(t, agent+`tenants: {a: {budget: {usd: 50, tokens: 1_000, per: month}, max_concurrent: 3}}
providers: {openai: {limits: {max_concurrent: 1, requests_per_minute: 2, tokens_per_minute: 3}}}`)
	check.OK(t, err)
	check.Equal(t, "the tenant", c.Registry.Tenants["a"], flow.Tenant{
		MaxConcurrent: 3, Budget: flow.Allowance{Budget: flow.Budget{USD: 50, Tokens: 1000}, Per: "month"},
	})
	providers, err := c.Providers()
	check.OK(t, err)
	check.Equal(t, "the limits", providers["openai"].Limits, runtimes.Limits{Concurrent: 1, RequestsPerMinute: 2, TokensPerMinute: 3})

	for text, want := range map[string]string{
		"tenants: {a: {budget: {per: day}}}":                 "1: tenants.a.budget: needs usd or tokens",
		"tenants: {a: {budget: {usd: 0}}}":                   "1: tenants.a.budget.usd: must be above zero",
		"tenants: {a: {budget: {usd: 1, per: monthly}}}":     "1: tenants.a.budget.per: must be minute, hour, day, week, month",
		"tenants: {a: {budget: {usd: 1, per: }}}":            "1: tenants.a.budget.per: must be minute, hour, day, week, month",
		"providers: {openai: {limits: {max_concurrent: 0}}}": "1: providers.openai.limits.max_concurrent: must be a whole number from 1",
	} {
		_, err := load(t, text)
		wantError(t, err, want)
	}
}
