package guard_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/guard"
	"github.com/flowfleet/flowfleet/internal/check"
)

func drawPattern(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{
			"a", "b", "ab", "é", " ", ".", "(?s:.)", "[ab]", "[^a]", "(?i:A)", `\w`, `\b`, `\B`, "^", "$", "(?m:^)", "(?m:$)",
		}).Draw(t, "atom")
	}
	x := drawPattern(t, rapid.IntRange(0, depth-1).Draw(t, "depth"))
	switch op := rapid.SampledFrom([]string{"", "", "", "|", "*", "+", "?", "*?", "+?", "??", "{2,3}"}).Draw(t, "op"); op {
	case "", "|":
		return "(?:" + x + op + drawPattern(t, depth-1) + ")"
	default:
		return "(" + x + ")" + op
	}
}

// expected works out from package regexp what may be shown: all of the masked text, or the part
// before a block. Rules must have the default replacement, and the text none.
func expected(rules []flow.Guardrail, text string) (shown string, blocked bool) {
	type span struct {
		lo, hi int
		block  bool
	}
	var spans []span
	for _, rule := range rules {
		for _, m := range regexp.MustCompile(rule.Pattern).FindAllStringIndex(text, -1) {
			spans = append(spans, span{m[0], m[1], rule.Action == flow.GuardBlock})
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	end := 0
	for _, s := range spans {
		shown += text[end:max(end, s.lo)]
		if s.block {
			return shown, true
		}
		if s.lo >= end {
			shown += "[REDACTED]"
		}
		end = max(end, s.hi)
	}
	return shown + text[end:], false
}

// stream cuts the text anywhere, even inside a character, and returns all that was let out.
func stream(t *rapid.T, g *guard.Guard, text string) (shown string, blocked bool) {
	s := g.Stream(flow.SurfaceOutput)
	for text != "" {
		n := rapid.IntRange(0, min(len(text), 9)).Draw(t, "cut")
		shown, text = shown+s.Write(text[:n]), text[n:]
	}
	return shown + s.Flush(), s.Blocked()
}

func drawText(t *rapid.T, pieces ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 24).Draw(t, "text"), "")
}

func TestAnyPatternsAndCutsAgreeWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rules []flow.Guardrail
		for range rapid.IntRange(1, 3).Draw(t, "rules") {
			rule := flow.Guardrail{Pattern: drawPattern(t, 4)}
			if guard.Validate(rule) != nil {
				rule.Pattern += "b" // It matched the empty text.
			}
			if rapid.IntRange(0, 5).Draw(t, "action") == 5 {
				rule.Action = flow.GuardBlock
			}
			rules = append(rules, rule)
		}
		g := mustGuard(t, rules...)
		for range 5 {
			text := drawText(t, "a", "a", "b", "b", "A", " ", "\n", "é", "世", "\xe4", "\xb8")
			want, wantBlocked := expected(rules, text)
			if got, blocked := stream(t, g, text); got != want || blocked != wantBlocked {
				t.Fatalf("%+v on %q streamed %q, blocked %v; want %q, %v", rules, text, got, blocked, want, wantBlocked)
			}
			if wantBlocked {
				want = ""
			}
			if v := g.Check(flow.SurfaceOutput, text); v.Text != want || v.Blocked != wantBlocked {
				t.Fatalf("%+v on %q gave %+v; want %q", rules, text, v, want)
			}
		}
	})
}

func TestStreamHoldsBackOnlyWhatMayMatch(t *testing.T) {
	s := mustGuard(t, flow.Guardrail{Pattern: `ACME-\d+`}, flow.Guardrail{Pattern: "stop", Action: flow.GuardBlock}).Stream(flow.SurfaceOutput)
	for _, step := range [][2]string{
		{"See AC", "See "}, {"ORN and ACME-", "ACORN and "}, {"12", ""}, {"3, caf\xc3", "[REDACTED], caf"}, {"\xa9 st", "é "},
		{"op now", ""}, {" or later", ""},
	} {
		check.Equal(t, "after "+step[0], s.Write(step[0]), step[1])
	}
	check.Equal(t, "the rest", s.Flush(), "")
	check.Equal(t, "blocked", s.Blocked(), true)
}

func TestMatchesSpanAnyLength(t *testing.T) {
	g := mustGuard(t, flow.Guardrail{Pattern: `(?s)<.*?>`}, flow.Guardrail{Pattern: "a*b|a", Replacement: "."})
	text := "<" + strings.Repeat("世", 30_000) + ">" + strings.Repeat("a", 50_000)
	check.Equal(t, "masked as expected", g.Check(flow.SurfaceOutput, text).Text == "[REDACTED]"+strings.Repeat(".", 50_000), true)
}
