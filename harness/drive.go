package harness

import (
	"cmp"
	"context"
	"errors"

	"github.com/sourcegraph/conc/panics"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/harness/guard"
)

// A Runner drives a run, by calling its Think and Act, and says how it ends.
//
// After a takeover or a wait it is called again, on any worker, so it must go by the run's state and
// not by what it remembers. It should return the errors of Think and Act, which is how a cancel, a
// limit, a wait and a handover take effect. Any other error, or a panic, fails the run.
type Runner interface {
	Run(ctx context.Context, run *Run) (journal.End, error)
}

// Drive gives a claimed run to a runner, under the run's clocks. If the error is neither a [*Parked]
// nor the worker's own, [Ending] says what it makes of the run.
func Drive(ctx context.Context, runner Runner, deps Deps) (end journal.End, err error) {
	state := deps.Journal.State()
	if reason := state.Run.Blocked; reason != "" {
		return journal.End{Reason: flow.TerminateReason{Kind: flow.ReasonInputBlocked, Reason: reason}}, nil
	}
	r, err := newRun(deps)
	if err != nil {
		return end, err
	}
	ctx, r.watchdog = startWatchdog(ctx, r.limits, state.Worked)
	defer r.watchdog.stop()

	if panicked := panics.Try(func() { end, err = runner.Run(ctx, r) }); panicked != nil {
		deps.Log.Error("the harness panicked", "panic", panicked.Value, "stack", string(panicked.Stack))
		err = errors.New("the harness panicked; the worker's log has the details")
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	end.Reason.Kind = cmp.Or(end.Reason.Kind, flow.ReasonCompleted)
	return end, err
}

func newRun(deps Deps) (r *Run, err error) {
	state := deps.Journal.State()
	agent := &state.Run.Agent
	r = &Run{deps: deps, state: state, agent: agent, limits: agent.LimitsInForce(), instructions: instructions(state.Run)}
	for _, name := range agent.StopHooks {
		if deps.StopHooks[name] == nil {
			return nil, flow.Errorf(flow.CodeStopHookFailed, "this worker has no stop hook named %s", name)
		}
	}
	if r.guard, err = guard.New(agent.Guardrails); err != nil {
		return nil, err
	}
	if len(agent.Subagents) > 0 {
		if r.deps.Tools, err = deps.Tools.With(subagentTool(state.Run)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Ending returns the end of a run that met an error.
func Ending(err error) journal.End {
	if stopped, ok := errors.AsType[*gate.Stopped](err); ok {
		return journal.End{Reason: stopped.Reason}
	}
	if errors.Is(err, ErrCancelled) {
		return journal.Ending(flow.ReasonCancelled)
	}
	return journal.Failure(flow.AsError(err, flow.CodeInternal))
}
