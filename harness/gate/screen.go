package gate

import (
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/guard"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A screen applies guardrails to one reply, while it streams and once it is whole.
type screen struct {
	guard             *guard.Guard
	answer, reasoning *guard.Stream
}

func newScreen(g *guard.Guard) screen {
	return screen{guard: g, answer: g.Stream(flow.SurfaceOutput), reasoning: g.Stream(flow.SurfaceOutput)}
}

// write returns as much of the reply as has become safe to show.
func (s screen) write(delta runtimes.Delta) runtimes.Delta {
	switch delta.Kind {
	case runtimes.DeltaAnswer:
		delta.Text = s.answer.Write(delta.Text)
	case runtimes.DeltaReasoning:
		delta.Text = s.reasoning.Write(delta.Text)
	case runtimes.DeltaToolCall:
	}
	return delta
}

// review rewrites a whole reply, and shows the text that was held back.
func (s screen) review(reply *runtimes.Result, show func(runtimes.Delta)) (findings []journal.Finding) {
	message := &reply.Message
	if s.guard.Covers(flow.SurfaceOutput) {
		if findings = s.reviewText(reply, show); len(findings) > 0 && findings[0].Blocked {
			*message = runtimes.Message{Role: message.Role}
			return findings
		}
	}
	for i := range message.ToolCalls {
		call := &message.ToolCalls[i]
		verdict := s.guard.CheckJSON(flow.SurfaceToolArgs, call.Args)
		if !verdict.Masked && !verdict.Blocked {
			continue
		}
		if call.Args = verdict.Text; verdict.Blocked {
			call.Args = "{}"
		}
		findings = append(findings, journal.Finding{Surface: flow.SurfaceToolArgs, CallID: call.ID, Reason: verdict.Reason, Blocked: verdict.Blocked})
	}
	return findings
}

func (s screen) reviewText(reply *runtimes.Result, show func(runtimes.Delta)) []journal.Finding {
	message := &reply.Message
	// Reasoning is not the answer, so what is blocked in it is only dropped. Its signed form would
	// keep the original, and cannot be changed.
	if verdict := s.guard.Check(flow.SurfaceOutput, message.Reasoning); verdict.Masked || verdict.Blocked {
		message.Reasoning, message.Opaque = verdict.Text, ""
	}
	verdict := s.guard.Check(flow.SurfaceOutput, message.Content.String())
	switch {
	case verdict.Blocked:
	case reply.Stop == runtimes.StopLength:
		// It may end in the first half of a secret, whose second would pass in the continuation.
		message.Content = runtimes.Text(s.guard.Stream(flow.SurfaceOutput).Write(message.Content.String()))
	default:
		message.Content = runtimes.Text(verdict.Text)
		show(runtimes.Delta{Kind: runtimes.DeltaReasoning, Text: s.reasoning.Flush()})
		show(runtimes.Delta{Text: s.answer.Flush()})
	}
	if !verdict.Masked && !verdict.Blocked {
		return nil
	}
	return []journal.Finding{{Surface: flow.SurfaceOutput, Reason: verdict.Reason, Blocked: verdict.Blocked}}
}
