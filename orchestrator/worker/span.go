package worker

import (
	"cmp"
	"context"
	"errors"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/telemetry"
)

// startSpan starts an attempt's span beside those of the earlier attempts, and not under them, since a
// worker that is killed exports nothing more.
func (w *Worker) startSpan(ctx context.Context, state *journal.State) (context.Context, telemetry.Span) {
	run := state.Run
	attempt := telemetry.Attempt{
		Tenant: run.Tenant, RunID: run.ID(), Session: run.Session, Worker: w.info.ID, Number: state.Attempts,
		Agent: run.Agent.ID, Provider: run.Agent.Model.Provider, Model: run.Agent.Model.Model,
		ParentRunID: run.ParentRunID(), TakenFrom: state.Holder,
	}
	if state.Wait == nil {
		attempt.Number++
	}
	// The span that started a subagent was a worker's too, and may have been lost with the same one.
	if run.Parent != nil && (state.Holder != "" || state.Attempts > 1) {
		root := w.rootTrace(ctx, run)
		traced, span := w.tracer.InvokeAgent(telemetry.Continue(ctx, root.Parent, root.State), attempt)
		span.Link(ctx)
		return traced, span
	}
	traced, span := w.tracer.InvokeAgent(ctx, attempt)
	if span.Recording() && !state.Begun() {
		w.tracer.Dequeued(ctx, run.Flow.Pool, run.ID(), run.Accepted)
	}
	return traced, span
}

// rootTrace returns the trace of the highest run above this one that can be read. That of a caller's
// run is at a coordinator's span.
func (w *Worker) rootTrace(ctx context.Context, run *flow.Run) flow.Trace {
	for range run.Depth() {
		parent, err := w.sessions.Store.Run(ctx, run.Tenant, run.ParentRunID())
		if err != nil {
			break
		}
		run = parent
	}
	return run.Trace
}

func endSpan(span telemetry.Span, state *journal.State, err error) {
	var failure flow.Code
	switch {
	case !span.Recording():
	case errors.Is(err, bus.ErrFenced):
		failure = "fenced"
	case state.Wait != nil:
		span.Parked(string(state.Wait.For))
	case state.End != nil:
		span.Ended(string(state.End.Reason.Kind.Status()), string(state.End.Reason.Kind))
		span.Said(func() telemetry.Content { return content(state) })
		failure = cmp.Or(state.End.Error, &flow.Error{}).Code
	}
	span.End(string(failure))
}

// content is read from what is stored, so it is as the guardrails left it.
func content(state *journal.State) telemetry.Content {
	run, talk := state.Run, &state.Conversation
	c := telemetry.Content{Instructions: run.Instructions()}
	for _, m := range run.Request.Input {
		c.Input = append(c.Input, message(runtimes.Message{Role: m.Role, Content: m.Content, ToolCalls: m.ToolCalls, ToolCallID: m.ToolCallID}))
	}
	if run.Blocked != "" || !talk.Answered { // then the conversation ends with an earlier run
		return c
	}
	for _, m := range talk.Messages[talk.Input.End:] {
		said := message(m)
		if said.FinishReason = "stop"; len(m.ToolCalls) > 0 {
			said.FinishReason = "tool_call"
		}
		c.Output = append(c.Output, said)
	}
	return c
}

// message leaves out images and reasoning.
func message(m runtimes.Message) telemetry.Message {
	said := telemetry.Message{Role: string(m.Role)}
	if text := m.Content.String(); m.Role == runtimes.RoleTool {
		said.Parts = append(said.Parts, telemetry.ToolResult(m.ToolCallID, text))
	} else if text != "" {
		said.Parts = append(said.Parts, telemetry.Text(text))
	}
	for _, call := range m.ToolCalls {
		said.Parts = append(said.Parts, telemetry.ToolCall(call.ID, call.Name, call.Args))
	}
	return said
}
