package worker

import (
	"cmp"
	"context"
	"errors"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/telemetry"
)

func (w *Worker) startSpan(ctx context.Context, state *journal.State) (context.Context, telemetry.Span) {
	run := state.Run
	return w.tracer.InvokeAgent(ctx, telemetry.Attempt{
		Tenant: run.Tenant, RunID: run.ID(), Worker: w.info.ID, Number: state.Attempts + 1,
		Agent: run.Agent.ID, Provider: run.Agent.Model.Provider, Model: run.Agent.Model.Model,
	})
}

func endSpan(span telemetry.Span, state *journal.State, err error) {
	switch {
	case errors.Is(err, bus.ErrFenced):
		span.End("fenced")
	case state.End == nil:
		span.End("")
	default:
		span.Ended(string(state.End.Reason.Kind.Status()), string(state.End.Reason.Kind))
		span.End(string(cmp.Or(state.End.Error, &flow.Error{}).Code))
	}
}
