package flow

import (
	"slices"
	"unicode/utf8"

	"github.com/flowfleet/flowfleet/runtimes"
)

// Clip returns as much of text as fits in maxBytes without splitting a character.
func Clip(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	for maxBytes > 0 && !utf8.RuneStart(text[maxBytes]) {
		maxBytes--
	}
	return text[:maxBytes]
}

// Abridge returns text in at most maxBytes, with a gap in place of its middle if it is longer.
func Abridge(text string, maxBytes int, gap string) string {
	if len(text) <= maxBytes {
		return text
	}
	half := max(0, maxBytes-len(gap)) / 2
	tail := len(text) - half
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return Clip(text, half) + gap + text[tail:]
}

// The Clip methods below serve a value that is too large for one NATS message. Each returns a copy
// in which no part is much longer than maxBytes. What is stored stays whole.

// timelineRowBytes is about what one row of a tool timeline takes on the wire.
const timelineRowBytes = 128

// Clip returns a shorter outcome.
func (o Outcome) Clip(maxBytes int) Outcome {
	o.Clipped = true
	o.FinalText = Clip(o.FinalText, maxBytes)
	o.ToolTimeline = o.ToolTimeline[:min(len(o.ToolTimeline), maxBytes/timelineRowBytes)]
	o.TerminateReason.PartialSummary = Clip(o.TerminateReason.PartialSummary, maxBytes)
	if len(o.Output) > maxBytes {
		o.Output = nil // it is the final text, which can be fetched whole
	}
	o.ToolCalls = clipCalls(o.ToolCalls, maxBytes)
	if o.Error != nil {
		o.Error = new(*o.Error)
		o.Error.Message = Clip(o.Error.Message, maxBytes)
	}
	return o
}

// Clip returns a shorter piece.
func (p AnswerPage) Clip(maxBytes int) AnswerPage {
	text := Clip(p.Text, maxBytes)
	return AnswerPage{Text: text, Next: p.Next - len(p.Text) + len(text), More: true}
}

// Clip returns a shorter event.
func (e Event) Clip(maxBytes int) Event {
	e.Clipped = true
	e.Text, e.Error = Clip(e.Text, maxBytes), Clip(e.Error, maxBytes)
	e.ID, e.Name = Clip(e.ID, maxBytes), Clip(e.Name, maxBytes)
	if e.Result != nil {
		e.Result = new(Clip(*e.Result, maxBytes))
	}
	if len(e.Args) > maxBytes {
		e.Args = nil
	}
	if e.Outcome.Run != nil {
		e.Outcome.Run = new(e.Outcome.Run.Clip(maxBytes))
	}
	return e
}

// Clip returns a shorter message.
func (m TranscriptMessage) Clip(maxBytes int) TranscriptMessage {
	m.Clipped = true
	m.Content = runtimes.Text(Clip(m.Content.String(), maxBytes))
	m.Reasoning, m.Opaque = Clip(m.Reasoning, maxBytes), ""
	m.ToolCalls = clipCalls(m.ToolCalls, maxBytes)
	return m
}

func clipCalls(calls []runtimes.ToolCall, maxBytes int) (clipped []runtimes.ToolCall) {
	for _, call := range calls {
		clipped = append(clipped, runtimes.ToolCall{ID: call.ID, Name: call.Name, Args: Clip(call.Args, maxBytes/len(calls))})
	}
	return clipped
}

// Clip returns a shorter status. An approval whose arguments do not fit is listed without them.
func (s RunStatus) Clip(maxBytes int) RunStatus {
	s.Clipped, s.Approvals = true, slices.Clone(s.Approvals[:min(len(s.Approvals), maxBytes/(4*timelineRowBytes))])
	for i := range s.Approvals {
		if len(s.Approvals[i].Args) > maxBytes/len(s.Approvals) {
			s.Approvals[i].Args = nil
		}
	}
	return s
}
