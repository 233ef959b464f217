package gate

import "github.com/flowfleet/flowfleet/flow"

// We have no tokenizer, so the margin rests on what holds of all of them: a token is at most one
// word, and at most 128 bytes. A reply is cut off only when it has more than twice its limit, and
// slack more, in words or in spans of 64 bytes.
const (
	margin, slack = 2, 64
	spanBytes     = 64
)

// A meter notices a reply that goes on past any honest reading of its output limit.
type meter struct {
	// limit is in tokens. Zero is none.
	limit int

	bytes, words int
	inWord       bool
	overrun      bool
}

// admit counts a fragment of any part of the reply, and returns as much of it as is within the margin.
func (m *meter) admit(text string) string {
	if m.overrun {
		return ""
	}
	if m.limit == 0 {
		m.bytes += len(text)
		return text
	}
	allowed := margin*m.limit + slack
	for i := range len(text) {
		blank := text[i] <= ' '
		if !blank && !m.inWord {
			m.words++
		}
		m.inWord = !blank
		if m.bytes++; m.words > allowed || m.bytes/spanBytes >= allowed {
			m.overrun = true
			return flow.Clip(text, i)
		}
	}
	return text
}
