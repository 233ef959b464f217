package journal

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
)

const (
	// timelineErrorBytes keeps an outcome small. The whole error is in the tool_call_done event.
	timelineErrorBytes = 200
	// maxArgsDepth keeps an event within what decoders accept.
	maxArgsDepth = 32
)

func (s *State) toolStarted(start *ToolStart) flow.Event {
	s.Tool = start
	call := s.Pending[0]
	return flow.Event{Type: flow.EventToolCallStart, ID: call.ID, Name: call.Name, Args: argsValue(call.Args)}
}

func (s *State) toolEnded(end *ToolEnd) flow.Event {
	call := s.Pending[0]
	s.Pending, s.Tool = s.Pending[1:], nil
	done := flow.Event{Type: flow.EventToolCallDone, ID: call.ID, Name: call.Name, DurationMS: &end.DurationMS}
	switch {
	case end.Unknown:
		done.Error = flow.OutcomeUnknown
	case end.Failed:
		done.Error = end.Text
	default:
		done.Result = &end.Text
	}
	if !end.Unknown {
		s.Crashes = 0
	}
	s.outcome.ToolTimeline = append(s.outcome.ToolTimeline, flow.ToolInvocation{
		ID:         call.ID,
		Name:       call.Name,
		DurationMS: end.DurationMS,
		Success:    !end.Failed,
		Error:      flow.Clip(done.Error, timelineErrorBytes),
	})
	return done
}

// argsValue returns a model's arguments as the JSON that they are, or else as a JSON string.
func argsValue(args string) jsontext.Value {
	if value := jsontext.Value(args); value.IsValid() && depth(value) <= maxArgsDepth {
		return value
	}
	quoted, _ := jsontext.AppendQuote(nil, args) // invalid UTF-8 is replaced as well as reported
	return quoted
}

// depth returns how deeply a valid value nests.
func depth(value jsontext.Value) (deepest int) {
	open, quoted := 0, false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			open++
			deepest = max(deepest, open)
		case c == ']' || c == '}':
			open--
		}
	}
	return deepest
}
