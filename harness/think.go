package harness

import (
	"context"
	"errors"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
)

// Think gets the model's next reply, which is then in [Run.State]. It compacts the conversation if
// need be. A call that fails is made again, or to the agent's fallbacks, where that may help. If none
// gives a reply, the error is a [*flow.Error].
func (r *Run) Think(ctx context.Context) error {
	if r.state.Pending() {
		return errors.New("the last reply's tool calls have no results yet: call Act before Think")
	}
	for last := r.state.Reply; r.state.Reply == last; {
		err := r.think(ctx)
		if due, ok := errors.AsType[*compactionDue](err); ok {
			err = r.compact(ctx, due)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// think tries for a reply until there is one, or the conversation must be compacted first.
func (r *Run) think(ctx context.Context) error {
	routes, err := r.routes()
	if err != nil {
		return err
	}
	ctx, leave := r.watchdog.enter(ctx, flow.PhaseThink)
	defer leave()
	for s, last := r.state, r.state.Reply; s.Reply == last; {
		next, err := r.awaitTry(ctx, routes, s.Setbacks)
		if err != nil {
			return err
		}
		if s.Overflows > 0 || s.Streaks.Blanks > 0 {
			next.purpose = flow.PurposeRetry
		}
		req := r.prompt(next.model)
		tokens, err := r.measure(next, &req)
		if err != nil {
			return err
		}
		if err := r.call(ctx, next, gate.Pass{Request: req, PromptTokens: tokens, Guard: r.guard}); err != nil {
			return err
		}
	}
	return nil
}

// call takes a request through the gate.
func (r *Run) call(ctx context.Context, to route, pass gate.Pass) error {
	// A cancel is left for the gate to meet, which records it.
	if err := r.interrupted(ctx); errors.Is(err, ErrHandover) {
		return err
	}
	pass.Journal, pass.Listener, pass.Tracer, pass.Log = r.deps.Journal, r.deps.Listener, r.deps.Tracer, r.deps.Log
	pass.Purpose, pass.Model, pass.Sees, pass.Progress = to.purpose, to.model, to.sees, r.watchdog.progress
	defer r.watchdog.progress()
	pass.Pause = r.pause
	err := r.deps.Gate.Call(ctx, pass)
	if errors.Is(err, gate.ErrOutOfBudget) {
		return &Parked{journal.Wait{For: flow.WaitBudget}}
	}
	return err
}

// pause stops the clocks of a stall and of the turn, for a wait that a handover ends.
func (r *Run) pause(ctx context.Context) (_ context.Context, resume func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-r.deps.Handover:
			cancel(ErrHandover)
		case <-ctx.Done():
		}
	}()
	w, since := r.watchdog, r.watchdog.now()
	var paused phase
	var wasExcused bool
	w.change(func() { paused, wasExcused, w.phase, w.excused = w.phase, w.excused, phase{}, true })
	return ctx, func() {
		cancel(nil)
		paused.began += w.now() - since
		w.change(func() { w.phase, w.excused = paused, wasExcused })
		w.check()
	}
}
