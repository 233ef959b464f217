// Package harness is the Think-Act loop. It holds no runtime: its only way to a model is package gate.
//
// It keeps no state of its own. What to do next is read from the journal's state, and what was done
// is added to the journal, so a run that is resumed elsewhere takes the same path as a live one.
package harness

import (
	"context"
	"errors"
	"log/slog"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/harness/guard"
	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/harness/verify"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/telemetry"
)

// Deps is what a run is given by its worker.
type Deps struct {
	Journal   gate.Journal
	Listener  gate.Listener
	Gate      *gate.Gate
	Tools     *tools.Set
	Sandbox   sandbox.Sandbox
	StopHooks map[string]verify.Hook
	Blobs     Blobs
	Approvals Approvals
	Subagents Subagents
	// Handover is closed when the worker wants the run back after the step in hand.
	Handover <-chan struct{}
	Tracer   telemetry.Tracer
	Log      *slog.Logger
}

// A Run is one run in the hands of one worker. [Run.Think] and [Run.Act] are its durable steps.
// It is not safe for concurrent use.
type Run struct {
	deps     Deps
	state    *journal.State
	agent    *flow.AgentDef
	limits   flow.Limits
	guard    *guard.Guard
	watchdog *watchdog
	// instructions is the system prompt.
	instructions string
	// pager is set once the model has been offered read_result.
	pager   *pager
	scratch runtimes.Scratch
}

// State returns the request, the conversation and the progress so far. The caller must not change it.
func (r *Run) State() *journal.State { return r.state }

// Sandbox returns the run's workspace.
func (r *Run) Sandbox() sandbox.Sandbox { return r.deps.Sandbox }

func (r *Run) add(records ...journal.Record) {
	r.deps.Journal.Add(records...)
	r.watchdog.progress()
}

// interrupted returns the reason, if there is one, not to start another step.
func (r *Run) interrupted(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case <-r.deps.Handover:
		return ErrHandover
	default:
		return nil
	}
}

// The reasons why a run is interrupted. Each is the cause of the run's context, or is returned
// between two steps.
var (
	ErrCancelled = gate.ErrCancelled
	ErrHandover  = errors.New("the worker is stopping, and hands the run over")
)

// Parked is the error with which a step gives the run's worker up, until what it waits for has come.
type Parked struct{ journal.Wait }

// Error says what the run waits for.
func (p *Parked) Error() string { return "the run is waiting: " + string(p.For) }
