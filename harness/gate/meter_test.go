package gate

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/flowfleet/flowfleet/internal/check"
)

func TestAnHonestReplyIsNeverCut(t *testing.T) {
	for _, token := range []string{"a", " word", "\n", strings.Repeat(" ", 128), strings.Repeat("-", 128), " 中华人民共和国", " by the"} {
		for _, limit := range []int{1, 100, 50_000} {
			m := meter{limit: limit}
			for range limit {
				if m.admit(token) != token {
					t.Fatalf("%d of %q were cut off", limit, token)
				}
			}
		}
	}
}

func TestARunawayIsCutAtTheMargin(t *testing.T) {
	for want, token := range map[int]string{264 * 5: "word ", 264*64 - 2: "é"} {
		for _, fragment := range []string{token, strings.Repeat(token, 100_000)} {
			m, kept := meter{limit: 100}, strings.Builder{}
			for !m.overrun {
				kept.WriteString(m.admit(fragment))
			}
			check.Equal(t, "bytes kept", kept.Len(), want)
			check.Equal(t, "they are whole characters", utf8.ValidString(kept.String()), true)
			check.Equal(t, "what comes after", m.admit("more"), "")
		}
	}
}
