package contract_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flowfleet/flowfleet/contract"
)

type (
	policy = contract.Policy
	route  = contract.Route
)

func basePolicy() policy {
	return policy{
		AllowedModels:      []contract.Model{{Provider: "local", ID: "m1"}},
		AllowedProviders:   []string{"local"},
		AllowedAuthOrigins: []string{"local"},
		MaxOutputTokens:    2048,
	}
}

func baseRoute() route {
	return route{Model: contract.Model{Provider: "local", ID: "m1"}, Provider: "local"}
}

func codeOf(t *testing.T, err error) contract.Code {
	t.Helper()
	if err == nil {
		return ""
	}
	v, ok := errors.AsType[*contract.Violation](err)
	if !ok {
		t.Fatalf("%v is not a violation", err)
	}
	return v.Code
}

func snapshot(t *testing.T, p policy) *contract.Contract {
	t.Helper()
	c, err := contract.Snapshot(p)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestSnapshotRefuses(t *testing.T) {
	for _, tt := range []struct {
		edit func(*policy)
		want string
	}{
		{func(p *policy) { *p = policy{} }, "maxOutputTokens must be an integer"},
		{func(p *policy) { p.MaxOutputTokens = -1 }, "maxOutputTokens must be an integer"},
		{func(p *policy) { p.MaxOutputTokens = 1 << 53 }, "maxOutputTokens must be an integer"},
		{func(p *policy) { p.AllowedModels = nil }, "allowedModels must have 1 to 64 entries, not 0"},
		{func(p *policy) { p.AllowedProviders = slices.Repeat(p.AllowedProviders, 65) }, "allowedProviders must have 1 to 64 entries, not 65"},
		{func(p *policy) { p.AllowedModels[0].ID = "" }, "allowedModels[0].id must not be empty"},
		{func(p *policy) { p.AllowedModels[0].Provider = "local\u00a0" }, "allowedModels[0].provider must not start or end with white space"},
		{func(p *policy) { p.AllowedAuthOrigins[0] = "a\x7fb" }, "allowedAuthOrigins[0] must not hold control"},
		{func(p *policy) { p.AllowedAuthOrigins[0] = "a\xff" }, "allowedAuthOrigins[0] must be valid UTF-8"},
		{func(p *policy) { p.AllowedAuthOrigins[0] = strings.Repeat("😀", 129) }, "allowedAuthOrigins[0] must be at most 256"},
		{func(p *policy) { p.Thinking, p.ThinkingLevel = true, "HIGH" }, "thinkingLevel must be one of"},
		{func(p *policy) { p.ThinkingLevel = contract.LevelHigh }, "thinkingLevel is high, but thinking is false"},
		{func(p *policy) { p.AllowedProviders[0] = "other" }, "allowedProviders names no provider of allowedModels"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			p := basePolicy()
			tt.edit(&p)
			_, err := contract.Snapshot(p)
			want := contract.InvalidContract
			if strings.HasPrefix(tt.want, "maxOutputTokens") {
				want = contract.InvalidContractLimit
			}
			if code := codeOf(t, err); code != want || !strings.HasPrefix(err.Error(), tt.want) {
				t.Errorf("got %s: %v", code, err)
			}
		})
	}
}

func TestSnapshotAcceptsTheLargestPolicy(t *testing.T) {
	id := strings.Repeat("é", 256)
	ids := slices.Repeat([]string{id}, 64)
	c := snapshot(t, policy{
		AllowedModels:    slices.Repeat([]contract.Model{{Provider: id, ID: id}}, 64),
		AllowedProviders: ids, AllowedAuthOrigins: ids, MaxOutputTokens: 1<<53 - 1,
	})
	if got := c.MaxOutputTokens(); got != 1<<53-1 {
		t.Errorf("MaxOutputTokens() = %d", got)
	}
}

func TestSnapshotIsFrozen(t *testing.T) {
	p := basePolicy()
	c := snapshot(t, p)
	p.AllowedModels[0].ID, p.AllowedProviders[0], p.AllowedAuthOrigins[0] = "m2", "other", "other"
	if err := c.Assert(baseRoute()); err != nil {
		t.Errorf("a later edit reached the contract: %v", err)
	}
}

// The route starts out breaking every rule, and each step mends only the one just reported.
func TestAssertReportsRulesInOrder(t *testing.T) {
	p := basePolicy()
	p.ThinkingLevel = contract.LevelOff
	c := snapshot(t, p)
	r := route{Model: contract.Model{Provider: "a"}, Provider: "b", AuthOrigin: "c", Thinking: true, MaxOutputTokens: -1}
	for _, step := range []struct {
		want contract.Code
		mend func()
	}{
		{contract.InvalidRequest, func() { r.Model.ID = "m2" }},
		{contract.InvalidRequestLimit, func() { r.MaxOutputTokens = 2049 }},
		{contract.ProviderMismatch, func() { r.Provider = "a" }},
		{contract.ProviderNotAllowed, func() { r.Provider, r.Model.Provider = "local", "local" }},
		{contract.ModelNotAllowed, func() { r.Model.ID = "m1" }},
		{contract.AuthOriginNotAllowed, func() { r.AuthOrigin = "" }},
		{contract.ThinkingNotAllowed, func() { p.Thinking = true; c = snapshot(t, p) }},
		{contract.ThinkingLevelMismatch, func() { r.Thinking = false }},
		{contract.OutputLimitExceeded, func() { r.MaxOutputTokens = 2048 }},
		{"", func() {}},
	} {
		if got := codeOf(t, c.Assert(r)); got != step.want {
			t.Fatalf("%+v: got %q, want %q", r, got, step.want)
		}
		step.mend()
	}
}

func TestAssert(t *testing.T) {
	thinking := func(pin contract.Level) func(*policy) {
		return func(p *policy) { p.Thinking, p.ThinkingLevel = true, pin }
	}
	think := func(level contract.Level) func(*route) {
		return func(r *route) { r.Thinking, r.ThinkingLevel = true, level }
	}
	resolver := func(p *policy) { p.AllowedAuthOrigins[0] = "resolver" }
	for name, tt := range map[string]struct {
		policy func(*policy)
		route  func(*route)
		want   contract.Code
	}{
		"omitted limit":         {},
		"unsafe limit":          {nil, func(r *route) { r.MaxOutputTokens = 1 << 53 }, contract.InvalidRequestLimit},
		"at the model's cap":    {nil, func(r *route) { r.MaxOutputTokens, r.ModelMaxOutputTokens = 128, 128 }, ""},
		"above the model's cap": {nil, func(r *route) { r.MaxOutputTokens, r.ModelMaxOutputTokens = 129, 128 }, contract.OutputLimitExceeded},
		"star is no wildcard":   {func(p *policy) { p.AllowedModels[0].ID = "*" }, nil, contract.ModelNotAllowed},
		"case matters":          {nil, func(r *route) { r.Model.ID = "M1" }, contract.ModelNotAllowed},
		"origin by default":     {resolver, nil, contract.AuthOriginNotAllowed},
		"origin by name":        {resolver, func(r *route) { r.AuthOrigin = "resolver" }, ""},
		"permitted, unused":     {thinking(""), nil, ""},
		"permitted, used":       {thinking(""), think(""), ""},
		"pin met":               {thinking("ultra"), think("ultra"), ""},
		"pin is no ceiling":     {thinking("high"), think("low"), contract.ThinkingLevelMismatch},
		"pin, no level":         {thinking("high"), think(""), contract.ThinkingLevelMismatch},
		"pin, no thinking":      {thinking("high"), nil, contract.ThinkingLevelMismatch},
		"unknown level":         {thinking(""), think("deep"), contract.InvalidRequest},
		"thinking at off":       {thinking(""), think("off"), contract.InvalidRequest},
		"level without flag":    {thinking(""), func(r *route) { r.ThinkingLevel = "low" }, contract.InvalidRequest},
	} {
		t.Run(name, func(t *testing.T) {
			p, r := basePolicy(), baseRoute()
			if tt.policy != nil {
				tt.policy(&p)
			}
			if tt.route != nil {
				tt.route(&r)
			}
			if got := codeOf(t, snapshot(t, p).Assert(r)); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestModelsAreAllowedAsPairs(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "a:b", "b:a"})
	model := rapid.Custom(func(t *rapid.T) contract.Model {
		return contract.Model{Provider: name.Draw(t, "provider"), ID: name.Draw(t, "id")}
	})
	rapid.Check(t, func(rt *rapid.T) {
		all := []string{"a", "b", "a:b", "b:a"}
		allowed, asked := rapid.SliceOfN(model, 1, 8).Draw(rt, "allowed"), model.Draw(rt, "asked")
		c := snapshot(t, policy{AllowedModels: allowed, AllowedProviders: all, AllowedAuthOrigins: all, MaxOutputTokens: 1})
		if err := c.Assert(route{Model: asked, Provider: asked.Provider}); (err == nil) != slices.Contains(allowed, asked) {
			rt.Fatalf("Assert() = %v", err)
		}
	})
}

func BenchmarkSnapshotAndAssert(b *testing.B) {
	p, r := basePolicy(), baseRoute()
	for b.Loop() {
		c, err := contract.Snapshot(p)
		if err != nil || c.Assert(r) != nil {
			b.Fatal("denied")
		}
	}
}
