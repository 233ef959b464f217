package openai

import (
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestAnswerOnlyGrows(t *testing.T) {
	events := map[string]flow.Event{
		"call":     {Type: flow.EventProviderRequest},
		"grace":    {Type: flow.EventProviderRequest, Purpose: flow.PurposeGrace},
		"lost":     {Type: flow.EventProviderRequestEnd, Outcome: flow.EventOutcome{Call: flow.CallLost}},
		"tool":     {Type: flow.EventToolCallStart},
		"veto":     {Type: flow.EventSteer, Reason: string(flow.SteerStopHook)},
		"continue": {Type: flow.EventSteer, Reason: string(flow.SteerContinue)},
		"think":    {Type: flow.EventReasoning, Text: "~"},
	}
	// A word that names no event is text. In want, ! is the error.
	for _, tc := range []struct{ script, final, want string }{
		{"call A B", "AB", "AB"},
		{"call A", "AB", "AB"},
		{"call A tool call tool call B", "B", "A\n\nB"},
		{"call A tool", "A", "A"},
		{"call A tool call A", "A", "A\n\nA"},
		{"call tool call B", "B", "B"},
		{"call lost call B", "B", "B"},
		{"call A B lost call C", "C", "AB!"},
		{"call AB lost call A BC", "ABC", "ABC"},
		{"call AB lost call A", "A", "AB!"},
		{"call AB lost call tool call AB", "AB", "AB!"},
		{"call A tool call B lost call BC", "BC", "A\n\nBC"},
		{"call A veto call B", "B", "A!"},
		{"call A continue call B lost call BC", "ABC", "ABC"},
		{"call A continue call B veto call B", "B", "AB!"},
		{"call A grace B", "B", "A\n\nB"},
		{"call A", "replaced", "A!"},
		{"call think lost call think A", "A", "~A"},
	} {
		var answer Answer
		var got string
		var err error
		take := func(delta Delta, failure error) { got, err = got+delta.Reasoning+delta.Content, failure }
		for word := range strings.FieldsSeq(tc.script) {
			event, named := events[word]
			if !named {
				event = flow.Event{Type: flow.EventDelta, Text: word}
			}
			if take(answer.Add(&event)); err != nil {
				break
			}
		}
		if err == nil {
			take(answer.end(tc.final))
		}
		if err != nil {
			got += "!"
		}
		check.Equal(t, tc.script, got, tc.want)
	}
}
