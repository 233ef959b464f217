package rig

import (
	"testing"

	"github.com/flowfleet/flowfleet/flow"
)

// Only returns the events of one type.
func Only(events []flow.Event, kind flow.EventType) []flow.Event {
	var matches []flow.Event
	for _, event := range events {
		if event.Type == kind {
			matches = append(matches, event)
		}
	}
	return matches
}

// Streamed joins the deltas of a run with one model call. Each must start where the last ended.
func Streamed(t *testing.T, events []flow.Event) string {
	t.Helper()
	var text []byte
	for _, delta := range Only(events, flow.EventDelta) {
		if delta.Offset == nil || *delta.Offset != len(text) {
			t.Errorf("the delta %q is not at offset %d", delta.Text, len(text))
		}
		text = append(text, delta.Text...)
	}
	return string(text)
}
