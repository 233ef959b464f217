package flow

import (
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

// The Clip methods below serve a value that is too large for one NATS message. Each returns a copy
// in which no part is much longer than maxBytes. What is stored stays whole.

// timelineRowBytes is about what one row of a tool timeline takes on the wire.
const timelineRowBytes = 128

// Clip returns a shorter outcome.
func (o Outcome) Clip(maxBytes int) Outcome {
	o.Clipped = true
	o.FinalText = Clip(o.FinalText, maxBytes)
	o.ToolTimeline = o.ToolTimeline[:min(len(o.ToolTimeline), maxBytes/timelineRowBytes)]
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
	calls := make([]runtimes.ToolCall, len(m.ToolCalls))
	for i, call := range m.ToolCalls {
		calls[i] = runtimes.ToolCall{ID: call.ID, Name: call.Name, Args: Clip(call.Args, maxBytes/len(calls))}
	}
	m.ToolCalls = calls
	return m
}
