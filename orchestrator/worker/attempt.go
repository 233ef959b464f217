package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/sourcegraph/conc/panics"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness"
	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/orchestrator/session"
	"github.com/flowfleet/flowfleet/telemetry"
)

// maxCrashes lost workers in a row, with no progress between them, mark a run as their likely killer.
const maxCrashes = 3

// An attempt is this worker's part of a run, from its claim to its end or release.
type attempt struct {
	worker  *Worker
	run     *flow.Run
	journal *session.Writer
	live    *bus.Live
	log     *slog.Logger
}

func (w *Worker) attempt(ctx context.Context, turn *session.Turn) error {
	run := turn.Run
	state, err := turn.Load(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(telemetry.Continue(ctx, run.Trace.Parent, run.Trace.State))
	defer cancel(nil)
	ctx, span := w.tracer.InvokeAgent(ctx, telemetry.Attempt{
		Tenant: run.Tenant, RunID: run.ID(), Worker: w.info.ID, Number: state.Attempts + 1,
		Agent: run.Agent.ID, Provider: run.Agent.Model.Provider, Model: run.Agent.Model.Model,
	})
	defer func() { endSpan(span, state, err) }()

	var trace flow.Trace
	trace.Parent, trace.State = telemetry.Headers(ctx)
	live := w.sessions.Conn.Live(run, trace)
	writer := turn.Writer(state, live)
	release, ok := w.held.hold(run, &heldRun{cancel: cancel, live: live, journal: writer})
	if !ok {
		return errHeld
	}
	defer release()

	log := w.log.With(telemetry.LogTenant, run.Tenant, telemetry.LogRunID, run.ID(), telemetry.LogTraceID, telemetry.TraceID(ctx))
	a := &attempt{worker: w, run: run, journal: writer, live: live, log: log}
	if err = a.claim(ctx); err == nil {
		err = a.conclude(ctx)
	}
	return err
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

func (a *attempt) claim(ctx context.Context) error {
	state := a.journal.State()
	resumed, lost := state.Begun(), state.Holder
	if !resumed {
		a.journal.Add(journal.Record{Input: a.run.Request.Input})
	}
	a.journal.Add(state.Interrupted()...)
	a.journal.Add(journal.Record{Claim: &journal.Claim{Worker: a.worker.info.ID}})

	// Our own code commits before it does anything, so a first claim can ride along with that. Any
	// other is stored at once, so that it is counted even if this worker dies too.
	if !resumed && !a.worker.foreign {
		return nil
	}
	if err := a.journal.Commit(ctx); err != nil {
		return err
	}
	if lost != "" {
		a.log.Info("took a run over", "from", lost, "attempt", state.Attempts)
		a.worker.metrics.TookOver(ctx)
	}
	return nil
}

// conclude executes the run, and turns whatever comes of it into the end of the run or its release. If
// the journal has been lost, either fails with the reason.
func (a *attempt) conclude(ctx context.Context) error {
	var end journal.End
	var err error
	if panicked := panics.Try(func() { end, err = a.execute(ctx) }); panicked != nil {
		a.log.Error("the harness panicked", "panic", panicked.Value, "stack", string(panicked.Stack))
		err = errors.New("the harness panicked; the worker's log has the details")
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	switch {
	case err == nil:
		end.Reason.Kind = cmp.Or(end.Reason.Kind, flow.ReasonCompleted)
	case errors.Is(err, harness.ErrHandover), errors.Is(err, bus.ErrClosed):
		return cmp.Or(a.journal.Release(ctx), err)
	case errors.Is(err, harness.ErrCancelled):
		end = journal.Ending(flow.ReasonCancelled)
	default:
		end = journal.Failure(flow.AsError(err, flow.CodeInternal))
	}
	return a.journal.Finish(ctx, end)
}

// execute gathers what the run needs from this worker, and gives it to the harness.
func (a *attempt) execute(ctx context.Context) (journal.End, error) {
	w, run := a.worker, a.run
	if crashes := a.journal.State().Crashes; crashes >= maxCrashes {
		return journal.End{}, flow.Errorf(flow.CodeWorkerCrashed, "%d workers in a row were lost on this run, with no progress between them", crashes)
	}
	guarded, err := w.gate.With(run.Contracts...)
	if err != nil {
		return journal.End{}, err
	}
	toolset, err := w.catalog.Select(run.Agent.Tools, run.Agent.DenyTools)
	if err != nil {
		return journal.End{}, flow.AsError(err, flow.CodeUnknownTool)
	}
	box, err := a.openSandbox(ctx)
	if err != nil {
		return journal.End{}, flow.AsError(err, flow.CodeSandboxFailed)
	}
	defer func() {
		if err := box.Close(); err != nil {
			a.log.Warn("a sandbox did not close", "error", err)
		}
	}()
	return w.cfg.Harness.Run(ctx, harness.NewRun(harness.Deps{
		Journal: a.journal, Listener: a.live, Gate: guarded, Tools: toolset, Sandbox: box,
		Handover: w.working.Done(), MaxTries: w.cfg.MaxTries, Tracer: w.tracer, Log: a.log,
	}))
}

func (a *attempt) openSandbox(ctx context.Context) (sandbox.Sandbox, error) {
	if a.run.Flow.Sandbox == flow.SandboxNone {
		return sandbox.Empty(), nil
	}
	return a.worker.cfg.Sandbox(ctx, sandbox.Spec{Tenant: a.run.Tenant, Session: a.run.Session, Workspace: a.run.Request.Workspace})
}
