package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/sourcegraph/conc/panics"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness"
	"github.com/flowfleet/flowfleet/orchestrator/budget"
	"github.com/flowfleet/flowfleet/orchestrator/session"
	"github.com/flowfleet/flowfleet/telemetry"
)

// maxCrashes lost workers in a row, with no progress between them, mark a run as their likely killer.
const maxCrashes = 3

// An attempt is this worker's part of a run, from its claim to its end or release.
type attempt struct {
	worker  *Worker
	kit     *kit
	run     *flow.Run
	journal *session.Writer
	purse   *budget.Purse
	live    *bus.Live
	log     *slog.Logger
}

func (w *Worker) attempt(ctx context.Context, turn *session.Turn) error {
	run := turn.Run
	state, err := turn.Load(ctx)
	if err != nil {
		return err
	}
	var writer *session.Writer
	defer func() { writer.Close() }() // last, since the state may then be another turn's
	ctx, cancel := context.WithCancelCause(telemetry.Continue(ctx, run.Trace.Parent, run.Trace.State))
	defer cancel(nil)
	ctx, span := w.startSpan(ctx, state)
	defer func() { endSpan(span, state, err) }()

	var trace flow.Trace
	trace.Parent, trace.State = telemetry.Headers(ctx)
	live := w.sessions.Conn.Live(run, trace)
	writer = turn.Writer(state, live)
	release, ok := w.held.hold(run, &heldRun{cancel: cancel, live: live, journal: writer})
	if !ok {
		return errHeld
	}
	defer release()

	log := w.log.With(telemetry.LogTenant, run.Tenant, telemetry.LogRunID, run.ID(), telemetry.LogTraceID, telemetry.TraceID(ctx))
	kit := w.takeKit()
	defer kit.release()
	a := &attempt{worker: w, kit: kit, run: run, journal: writer, purse: w.wallets.Purse(run.Tenant), live: live, log: log}
	defer a.purse.Release()
	if err = a.claim(ctx); err == nil {
		err = a.conclude(ctx)
	}
	return err
}

func (a *attempt) claim(ctx context.Context) error {
	state := a.journal.State()
	resumed, lost := state.Begun(), state.Holder
	a.journal.Add(state.Claiming(a.worker.info.ID)...)

	// Our own code commits before it does anything, so a first claim can ride along with that. Any
	// other is stored at once, so that it is counted even if this worker dies too.
	if !resumed && !a.kit.foreign {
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

// conclude executes the run, and turns whatever comes of it into its end, its wait or its release. If
// the journal has been lost, each fails with the reason.
func (a *attempt) conclude(ctx context.Context) error {
	var end journal.End
	var err error
	if panicked := panics.Try(func() { end, err = a.execute(ctx) }); panicked != nil {
		a.log.Error("a run panicked", "panic", panicked.Value, "stack", string(panicked.Stack))
		err = errors.New("the run panicked; the worker's log has the details")
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	ctx = context.WithoutCancel(ctx)
	switch parked, isParked := errors.AsType[*harness.Parked](err); {
	case isParked && parked.For == flow.WaitBudget:
		return cmp.Or[error](a.journal.Park(ctx, parked.Wait), &shortfall{a.purse.Lacked()})
	case isParked:
		return cmp.Or(a.journal.Park(ctx, parked.Wait), errParked)
	case errors.Is(err, harness.ErrHandover), errors.Is(err, bus.ErrClosed):
		return cmp.Or(a.journal.Release(ctx), err)
	case err != nil:
		end = harness.Ending(err)
	}
	return a.journal.Finish(ctx, end)
}

// execute takes the last two steps of a dispatch, after the five of [flow.Registry.Resolve].
func (a *attempt) execute(ctx context.Context) (journal.End, error) {
	w, run := a.worker, a.run
	if crashes := a.journal.State().Crashes; crashes >= maxCrashes {
		return journal.End{}, flow.Errorf(flow.CodeWorkerCrashed, "%d workers in a row were lost on this run, with no progress between them", crashes)
	}
	// 6. Open the sandbox.
	box, err := a.openSandbox(ctx)
	if err != nil {
		return journal.End{}, flow.AsError(err, flow.CodeSandboxFailed)
	}
	defer func() {
		if err := box.Close(); err != nil {
			a.log.Warn("a sandbox did not close", "error", err)
		}
	}()

	// 7. Run the harness.
	guarded, err := a.kit.gate.With(run.Contracts...)
	if err != nil {
		return journal.End{}, err
	}
	toolset, err := a.kit.toolbox.open(ctx, w.sessions.Conn, run)
	if err != nil {
		return journal.End{}, flow.AsError(err, flow.CodeUnknownTool)
	}
	return harness.Drive(ctx, a.kit.harness, harness.Deps{
		Journal: a, Listener: a.live, Gate: guarded.Under(a.purse, w.throttles), Tools: toolset, Sandbox: box, StopHooks: a.kit.stopHooks,
		Blobs: w.sessions.Store.Blobs(run.Tenant, run.Session), Approvals: a, Subagents: a,
		Handover: w.working.Done(), Tracer: w.tracer, Log: a.log,
	})
}

// State reflects every record added, committed or not.
func (a *attempt) State() *journal.State { return a.journal.State() }

// Add holds records back for the next commit.
func (a *attempt) Add(records ...journal.Record) { a.journal.Add(records...) }

// Commit stores what was added. From then on the journal answers for the calls that have ended.
func (a *attempt) Commit(ctx context.Context) error {
	defer a.purse.Release()
	return a.journal.Commit(ctx)
}

// Decision returns the decision on one of the run's approvals, or nil.
func (a *attempt) Decision(ctx context.Context, approvalID string, expires time.Time) (*flow.Decision, error) {
	return a.worker.sessions.Decision(ctx, a.run, approvalID, expires)
}

// Start stores the run of a subagent. It may go to any worker, so this one's contract goes with it.
func (a *attempt) Start(ctx context.Context, child *flow.Run) error {
	if policy := a.kit.contract; policy != nil && !slices.ContainsFunc(child.Contracts, func(p contract.Policy) bool { return reflect.DeepEqual(p, *policy) }) {
		child.Contracts = append(child.Contracts, *policy)
	}
	stored, duplicate, err := a.worker.sessions.Store.Admit(ctx, child).Wait(ctx)
	switch {
	case err != nil:
	case !duplicate:
		a.worker.metrics.Accepted(ctx, child.Tenant)
	case stored.ParentRunID() != a.run.ID():
		err = flow.Errorf(flow.CodeRunIDConflict, "the id of a subagent, %s, is taken by another run", child.ID())
	}
	return err
}

// Outcome returns the outcome of a subagent, or nil.
func (a *attempt) Outcome(ctx context.Context, runID string) (*journal.Done, error) {
	return a.worker.sessions.Store.Done(ctx, a.run.Tenant, runID)
}
