package main

import (
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestAReplyThatIsMadeAgain(t *testing.T) {
	for want, calls := range map[string][][]string{
		"The sky is blue\n":         {{"The s", "ky"}, {"The", " sky is", " blue"}},
		"The sky\nThe sea is wet\n": {{"The sky"}, {"The", " sea", " is wet"}},
		"The sky\nThe\n":            {{"The sky"}, {"The"}},
	} {
		var answer, progress strings.Builder
		p := &printer{answer: &answer, progress: &progress}
		for _, deltas := range calls {
			p.print(flow.Event{Type: flow.EventProviderRequest})
			for _, text := range deltas {
				p.print(flow.Event{Type: flow.EventDelta, Text: text})
			}
		}
		final := strings.Join(calls[1], "")
		p.print(flow.Event{Type: flow.EventMessage, Text: final})
		p.print(flow.Event{Type: flow.EventComplete, Outcome: flow.EventOutcome{Run: &flow.Outcome{FinalText: final}}})
		check.Equal(t, "the answer", answer.String(), want)
		check.Equal(t, "the break is reported", strings.Contains(progress.String(), "broke off"), strings.Count(want, "\n") > 1)
	}
}
