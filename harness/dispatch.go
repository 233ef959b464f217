package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sourcegraph/conc/panics"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
)

// dispatch makes a call that the gate has let through, and says how it ended.
func dispatch(ctx context.Context, r *Run, runtime runtimes.Runtime, req *runtimes.Request) (*journal.CallEnd, error) {
	ctx, span := r.deps.Tracer.Chat(ctx, r.state.Call.Model.Provider, req.Model, req.MaxOutputTokens)
	result, err := stream(ctx, r, runtime, req)
	switch {
	case err == nil:
		span.Replied(result.Model, string(result.Stop), result.Usage.Prompt(), result.Usage.Output)
		span.End("")
		return &journal.CallEnd{Outcome: flow.CallCompleted, Result: result}, nil
	case ctx.Err() != nil:
		span.End(string(runtimes.Aborted))
		end, cause := &journal.CallEnd{Outcome: flow.CallAborted}, context.Cause(ctx)
		if errors.Is(cause, ErrCancelled) { // no other attempt will replace what the user has seen
			_, end.Partial = r.deps.Listener.Partial()
		}
		return end, cause
	default:
		failure := runtimes.AsFailure(err)
		span.End(string(failure.Code))
		return &journal.CallEnd{Outcome: flow.CallError}, failure
	}
}

// stream calls a runtime that may be the embedding program's own, and so is trusted with little.
func stream(ctx context.Context, r *Run, runtime runtimes.Runtime, req *runtimes.Request) (result *runtimes.Result, err error) {
	requestID := r.state.RequestID()
	panicked := panics.Try(func() {
		result, err = runtime.Stream(ctx, req, func(delta runtimes.Delta) { r.deps.Listener.Stream(requestID, delta) })
	})
	switch {
	case panicked != nil:
		r.deps.Log.Error("a runtime panicked", "panic", panicked.Value, "stack", string(panicked.Stack))
		return nil, errors.New("the runtime panicked; the worker's log has the details")
	case err != nil:
		return nil, err
	case result == nil:
		return nil, fmt.Errorf("the runtime of %s returned neither a reply nor an error", r.state.Call.Model)
	}
	reply := *result
	reply.Message.Role = runtimes.RoleAssistant
	reply.Model = cmp.Or(reply.Model, req.Model)
	reply.ModelSource = cmp.Or(reply.ModelSource, runtimes.ModelConfigured)
	return &reply, nil
}
