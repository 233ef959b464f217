package guard_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/guard"
	"github.com/flowfleet/flowfleet/internal/check"
)

var builtIn = []flow.Guardrail{{Class: "secrets"}, {Class: "pii"}}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // rapid defines it, and the command line can still change it
	m.Run()
}

func mustGuard(t check.T, rules ...flow.Guardrail) *guard.Guard {
	t.Helper()
	g, err := guard.New(rules)
	check.OK(t, err)
	return g
}

func TestCheck(t *testing.T) {
	g := mustGuard(t,
		flow.Guardrail{Class: "email"},
		flow.Guardrail{Pattern: `ACME-\d+`, Name: "ticket", Action: flow.GuardBlock, On: []flow.Surface{flow.SurfaceInput}},
		flow.Guardrail{Pattern: `pin=(?P<mask>\d+)`, Replacement: "$1"},
		flow.Guardrail{Pattern: `[A-Z]{5,}`, Name: "shouting", Action: flow.GuardBlock},
		flow.Guardrail{Pattern: `com and \w+`, Name: "tail"},
	)
	masked := func(text, names string) guard.Verdict {
		return guard.Verdict{Text: text, Masked: true, Reason: "masked by guardrail " + names}
	}
	for text, want := range map[string]guard.Verdict{
		"":                      {},
		"plain":                 {Text: "plain"},
		"a@b.com, pin=12":       masked("[EMAIL], pin=$1", "email, guardrails[2]"),
		"a@b.com and more.":     masked("[EMAIL].", "email, tail"),
		"[EMAIL] [REDACTED]":    {Text: "[EMAIL] [REDACTED]"},
		"ACME-1@b.com":          {Blocked: true, Reason: "blocked by guardrail ticket"},
		"[EMAIL] HELLO, ACME-1": {Blocked: true, Reason: "blocked by guardrail ticket, shouting"},
	} {
		check.Equal(t, text, g.Check(flow.SurfaceInput, text), want)
	}
	check.Equal(t, "another surface", g.Check(flow.SurfaceOutput, "ACME-1"), guard.Verdict{Text: "ACME-1"})
}

func TestNoRulesLetEverythingPass(t *testing.T) {
	const text = `"a@b.com"`
	for _, g := range []*guard.Guard{mustGuard(t), mustGuard(t, flow.Guardrail{Class: "pii", On: []flow.Surface{flow.SurfaceInput}})} {
		s := g.Stream(flow.SurfaceOutput)
		check.Equal(t, "covered or blocked", g.Covers(flow.SurfaceOutput) || s.Blocked(), false)
		check.Equal(t, "Check", g.Check(flow.SurfaceOutput, text), guard.Verdict{Text: text})
		check.Equal(t, "CheckJSON", g.CheckJSON(flow.SurfaceOutput, text), guard.Verdict{Text: text})
		check.Equal(t, "the stream", []string{s.Write(text), s.Flush()}, []string{text, ""})
	}
}

// A stored rule may come from a newer version. It must not be taken for one that lets text pass.
func TestNewRefusesWhatItCannotEnforce(t *testing.T) {
	for want, rule := range map[string]flow.Guardrail{
		"unknown class":   {Class: "passport"},
		"unknown action":  {Class: "pii", Action: "warn"},
		"unknown surface": {Class: "pii", On: []flow.Surface{"memory"}},
		"too large":       {Pattern: strings.Repeat("a{1000}", 21)},
	} {
		_, err := guard.New([]flow.Guardrail{rule})
		check.Contains(t, fmt.Sprint(err), "guardrails[0]: "+want)
	}
}

func TestCheckJSON(t *testing.T) {
	g := mustGuard(t, flow.Guardrail{Class: "pii"}, flow.Guardrail{Pattern: "stop", Action: flow.GuardBlock})
	const untouched = ` { "a" : [1.50, "\u0061\/", null], "a": {} } `
	for text, want := range map[string]string{
		untouched:                                  untouched,
		`{"to" : "a\u0040b.com", "n": 1e2}`:        `{"to" : "[EMAIL]", "n": 1e2}`,
		`[true, 4111111111111111 ]`:                `[true, "[BANK_CARD]" ]`,
		`"\"a@b.com\"\n"`:                          `"\"[EMAIL]\"\n"`,
		`{"a@b.com":{"c@d.com":1},"e@f.com":2}`:    `{"[EMAIL]":{"[EMAIL]":1},"[EMAIL]#2":2}`,
		`{"a@b.com":1,"[EMAIL]":2}`:                `{"[EMAIL]":1,"[EMAIL]#2":2}`,
		`{"a":"\ud800 a\u0040b.com","a":"\udc00"}`: "{\"a\":\"\ufffd [EMAIL]\",\"a\":\"\\udc00\"}",
		`{"to": "a@b.com", `:                       `{"to": "[EMAIL]", `,
		`1 a@b.com`:                                `1 [EMAIL]`,
		`["a@b.com", "st\u006fp"]`:                 "",
	} {
		v := g.CheckJSON(flow.SurfaceToolArgs, text)
		check.Equal(t, text, v.Text, want)
		check.Equal(t, text+": masked and blocked", []bool{v.Masked, v.Blocked}, []bool{want != text && want != "", want == ""})
	}
}

// The last cases take hours if anything in the engine is quadratic.
func Benchmark5MB(b *testing.B) {
	const prose = "On 2026-03-14 Grace sent 1,200 boxes (see https://example.com/orders/98765) and asked about the rest.\n"
	for _, bb := range []struct {
		name, unit string
		rules      []flow.Guardrail
	}{
		{"secrets", prose, builtIn[:1]},
		{"all", prose, builtIn},
		{"digits", "4111 ", builtIn},
		{"one word", "a", builtIn},
		{"tentative", "a", []flow.Guardrail{{Pattern: "a*b|a"}}},
	} {
		g, text := mustGuard(b, bb.rules...), strings.Repeat(bb.unit, 5e6/len(bb.unit))
		b.Run(bb.name+"/check", func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				g.Check(flow.SurfaceOutput, text)
			}
		})
		b.Run(bb.name+"/stream", func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				s := g.Stream(flow.SurfaceOutput)
				for i := 0; i < len(text); i += 4 {
					s.Write(text[i:min(i+4, len(text))])
				}
				s.Flush()
			}
		})
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		mustGuard(b, builtIn...)
	}
}
