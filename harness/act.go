package harness

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/telemetry"
)

// Act runs the tool calls of the model's latest reply that have no result yet, in order. A tool
// that fails is news for the model, and not an error here.
func (r *Run) Act(ctx context.Context) error {
	for len(r.state.Pending) > 0 {
		if err := r.interrupted(ctx); err != nil {
			return err
		}
		if err := r.act(ctx, r.state.Pending[0]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) act(ctx context.Context, call runtimes.ToolCall) error {
	tool, args, unfit := r.deps.Tools.Prepare(call.Name, call.Args)
	rerun := r.state.Tool != nil
	if !rerun {
		start := &journal.ToolStart{ID: call.ID, Repeatable: true}
		if unfit == nil {
			start.Effect, start.Repeatable = tool.Claim != tools.Shared, tool.Repeatable()
		}
		r.add(journal.Record{ToolStart: start})
	}
	if unfit != nil {
		r.add(journal.Record{ToolEnd: &journal.ToolEnd{ID: call.ID, Text: unfit.Error(), Failed: true}})
		return nil //nolint:nilerr // the model's mistake is news for the model
	}

	// The intent is stored first, along with all that led to it.
	if err := r.deps.Journal.Commit(ctx); err != nil {
		return err
	}
	if !rerun && r.state.Tool.Effect && ctx.Err() != nil { // left open, it would count as unknown
		r.add(journal.Record{ToolEnd: journal.NoResult(call.ID)})
		return context.Cause(ctx)
	}
	end := r.invoke(ctx, tool, call.ID, args)
	if end == nil {
		return context.Cause(ctx)
	}
	r.add(journal.Record{ToolEnd: end})
	return nil
}

// invoke returns nil if the run was interrupted while the tool ran. The call then stays open, just
// as if the worker had died, for whoever ends or resumes the run.
func (r *Run) invoke(ctx context.Context, tool *tools.Tool, id string, args jsontext.Value) *journal.ToolEnd {
	ctx, span := r.deps.Tracer.ExecuteTool(ctx, tool.Name, id)
	traceparent, _ := telemetry.Headers(ctx)
	run, images, began := r.state.Run, new(tools.Images), time.Now()
	text, err := tool.Invoke(ctx, tools.Call{
		Args:           args,
		Tenant:         run.Tenant,
		Agent:          run.Agent.ID,
		RunID:          run.ID(),
		IdempotencyKey: r.state.IdempotencyKey(),
		Traceparent:    traceparent,
		Sandbox:        r.deps.Sandbox,
		Images:         images,
	})
	if panicked, ok := errors.AsType[*tools.PanicError](err); ok {
		r.deps.Log.Error("a tool panicked", "tool", tool.Name, "panic", panicked.Value, "stack", string(panicked.Stack))
	}

	end := &journal.ToolEnd{ID: id, Text: text}
	switch interrupted := errors.Is(err, tools.ErrInterrupted); {
	case err == nil:
		span.End("")
		end.Images = images.Parts()
	case interrupted && ctx.Err() != nil:
		span.End("interrupted")
		return nil
	case interrupted && r.state.Tool.Effect:
		span.End(flow.OutcomeUnknown)
		end = journal.UnknownOutcome(id, err.Error())
	default:
		span.End("tool_error")
		end.Text, end.Failed = cmp.Or(err.Error(), "the tool failed"), true
	}
	end.DurationMS = time.Since(began).Milliseconds()
	return end
}
