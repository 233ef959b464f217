package verify

import (
	"fmt"
	"slices"

	"github.com/flowfleet/flowfleet/flow/journal"
)

// ToolLoop judges the latest reply's tool calls, which are the last of the recent ones. silent means
// that the reply has no text.
func ToolLoop(recent []journal.CallKey, maxRepeats int, silent bool) Verdict {
	latest, repeats := recent[len(recent)-1], 0
	for repeats < len(recent) && recent[len(recent)-1-repeats] == latest {
		repeats++
	}
	reason := fmt.Sprintf("%.64s was called %d times in a row with the same arguments", latest.Name, repeats)
	switch window := maxRepeats + journal.RepeatsToHalt; {
	case repeats >= window:
		return Verdict{Halt, reason}
	case repeats >= maxRepeats:
		return Verdict{Veto, reason}
	case silent && len(recent) == window && circles(recent):
		return Verdict{Veto, fmt.Sprintf("the last %d calls of %.64s go round the same few arguments", window, latest.Name)}
	}
	return Verdict{}
}

// circles reports whether calls are all of one tool, mostly repeats, and end in one.
func circles(calls []journal.CallKey) bool {
	last, distinct := len(calls)-1, 0
	for i, call := range calls {
		if call.Name != calls[last].Name {
			return false
		}
		if !slices.Contains(calls[:i], call) {
			distinct++
		}
	}
	return 2*distinct < len(calls) && slices.Contains(calls[:last], calls[last])
}
