package journal

import (
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

const maxWarnings = 16

// A Reply is a whole reply of the model, and what has been made of it.
type Reply struct {
	*runtimes.Result
	// Findings and Breached are as in [CallEnd].
	Findings []Finding
	Breached bool
	// Window is its model's, or zero if that is not known.
	Window int
	// Steer is set once the harness has answered the reply.
	Steer *Steer
}

// Blank reports whether the reply has neither text nor tool calls.
func (r *Reply) Blank() bool { return blank(&r.Message) }

func blank(m *runtimes.Message) bool {
	return len(m.ToolCalls) == 0 && strings.TrimSpace(m.Content.String()) == ""
}

// Blocked returns the finding for which the reply's text was dropped or, given the id of one of its
// tool calls, that call's arguments.
func (r *Reply) Blocked(callID string) *Finding {
	i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Blocked && f.CallID == callID })
	if i < 0 {
		return nil
	}
	return &r.Findings[i]
}

// Streaks count what has happened in a row.
type Streaks struct {
	// Blanks are replies with nothing in them, and Continuations the requests for the rest of one.
	Blanks, Continuations int
	// Vetoes are replies that a verifier sent back, and Repairs those of them that did not fit the schema.
	Vetoes, Repairs int
	// Failures are turns in which most tool calls failed. Only a turn with no failure ends the streak.
	Failures int
}

// Text returns the run's answer so far: the latest reply's text, after that of the replies it continues.
func (s *State) Text() string { return s.outcome.FinalText }

// continued returns the text that the next reply goes on from.
func (s *State) continued() string {
	if s.Streaks.Continuations == 0 || s.Reply.Steer == nil {
		return ""
	}
	return s.outcome.FinalText
}

func (s *State) replied(start *CallStart, end *CallEnd, events []flow.Event) []flow.Event {
	reply, out := &Reply{Result: end.Result, Findings: end.Findings, Breached: end.Breached, Window: start.ContextWindow}, &s.outcome
	text, grace := reply.Message.Content.String(), start.Call.Purpose == flow.PurposeGrace
	if !grace || !reply.Blank() {
		before := s.continued()
		s.count(reply, strings.TrimSpace(before) != "")
		out.FinalText = before + text
	}
	s.Reply, s.Graced = reply, s.Graced || grace
	s.Setbacks, s.Overflows, s.Compacted = nil, 0, false
	s.openBatch(reply.Message.ToolCalls)

	for _, warning := range reply.Warnings {
		if len(out.Warnings) < maxWarnings && !slices.Contains(out.Warnings, warning) {
			out.Warnings = append(out.Warnings, warning)
		}
	}
	out.ContextTokens, out.ContextWindow = reply.Usage.Total(), start.ContextWindow
	out.ServingProvider, out.ServingModel, out.ModelSource = start.Call.Provider, reply.Model, reply.ModelSource

	if text != "" {
		events = append(events, flow.Event{Type: flow.EventMessage, RequestID: s.RequestID(), Text: text})
	}
	if out.ContextTokens > 0 {
		events = append(events, flow.Event{
			Type:          flow.EventContextGauge,
			ContextTokens: out.ContextTokens,
			ContextWindow: out.ContextWindow,
			TotalTokens:   out.TokenBreakdown.Total(),
		})
	}
	return events
}

// count moves the counters on for a new reply, while s.Reply is still the one before.
func (s *State) count(reply *Reply, continues bool) {
	streaks := &s.Streaks
	if last := s.Reply; last != nil && last.Steer == nil {
		if streaks.Continuations = 0; !last.Blank() {
			streaks.Vetoes, streaks.Repairs = 0, 0
		}
	}
	if streaks.Blanks++; !reply.Blank() || continues {
		streaks.Blanks = 0
	}
	if !reply.Blank() && !continues {
		s.Iterations++
	}
}

func (s *State) steered(steer *Steer) flow.Event {
	s.Reply.Steer = steer
	if streaks := &s.Streaks; steer.Kind == flow.SteerContinue {
		streaks.Continuations++
	} else if streaks.Continuations, streaks.Vetoes = 0, streaks.Vetoes+1; steer.Kind == flow.SteerOutputSchema {
		streaks.Repairs++
	}
	return flow.Event{Type: flow.EventSteer, Reason: string(steer.Kind), Text: steer.Text}
}
