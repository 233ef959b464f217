package harness

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/telemetry"
)

// An invocation is a tool call in the hands of a goroutine, which must not touch the run's state.
type invocation struct {
	*step
	call tools.Call
	// rerun means that an earlier worker started it too.
	rerun, effect bool
	// maxBytes is the most of a result that the model is shown.
	maxBytes int
	// end stays nil if the run was interrupted while the tool ran. The call is then left open, just as
	// if the worker had died, for whoever ends or resumes the run.
	end *journal.ToolEnd
}

// runTools runs calls that do not conflict, a bounded number at once. Each intent is stored before
// its tool starts, and each result as soon as it comes while others are still running.
func (r *Run) runTools(ctx context.Context, queue []*step) (interruption error) {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	finished, running := make(chan *invocation, len(queue)), 0
	for {
		var starting []*invocation
		for len(queue) > 0 && running+len(starting) < r.width() && interruption == nil {
			if interruption = r.interrupted(ctx); interruption == nil {
				starting, queue = append(starting, r.start(queue[0])), queue[1:]
			}
		}
		if running+len(starting) == 0 {
			return interruption
		}
		if err := r.deps.Journal.Commit(ctx); err != nil {
			abandon(err)
			for range running {
				<-finished
			}
			return err
		}
		running += len(starting)
		for _, inv := range starting {
			if invoke := func() { finished <- r.invoke(ctx, inv) }; running == 1 {
				invoke()
			} else {
				go invoke()
			}
		}
		for more := true; more; more = len(finished) > 0 {
			if running--; !r.finish(ctx, <-finished) {
				interruption = context.Cause(ctx)
			}
		}
	}
}

func (r *Run) start(s *step) *invocation {
	inv := &invocation{step: s, call: r.newCall(), rerun: s.Start != nil, effect: s.tool.Claim != tools.Shared || s.tool.Unverified, maxBytes: r.maxResultBytes()}
	inv.call.Args, inv.call.IdempotencyKey = s.args, r.state.IdempotencyKey(s.ToolCall)
	if !inv.rerun {
		start := &journal.ToolStart{ID: s.ID, Effect: inv.effect, Repeatable: s.tool.Repeatable(), Reuse: s.tool.Reuse}
		if s.tool.Name != s.Name {
			start.Name = s.tool.Name
		}
		r.add(journal.Record{ToolStart: start})
	}
	return inv
}

// newCall returns what every tool and hook is told.
func (r *Run) newCall() tools.Call {
	run := r.state.Run
	return tools.Call{Tenant: run.Tenant, Agent: run.Agent.ID, RunID: run.ID(), Sandbox: r.deps.Sandbox, Images: new(tools.Images), Ledger: new(tools.Ledger)}
}

func (r *Run) invoke(ctx context.Context, inv *invocation) *invocation {
	if !inv.rerun && inv.effect && ctx.Err() != nil { // left open, it would count as unknown
		inv.end = journal.NoResult(inv.ID)
		return inv
	}
	ctx, span := r.deps.Tracer.ExecuteTool(ctx, inv.tool.Name, inv.ID)
	inv.call.Traceparent, _ = telemetry.Headers(ctx)
	began := time.Now()
	text, err := inv.tool.Invoke(ctx, inv.call)
	if panicked, ok := errors.AsType[*tools.PanicError](err); ok {
		r.deps.Log.Error("a tool panicked", "tool", inv.tool.Name, "panic", panicked.Value, "stack", string(panicked.Stack))
	}

	switch interrupted := errors.Is(err, tools.ErrInterrupted); {
	case err == nil:
		span.End("")
		inv.end = &journal.ToolEnd{ID: inv.ID, Text: text, Images: inv.call.Images.Parts()}
	case interrupted && ctx.Err() != nil:
		span.End("interrupted")
		return inv
	case interrupted && inv.effect:
		span.End(flow.OutcomeUnknown)
		inv.end = journal.UnknownOutcome(inv.ID, err.Error())
	default:
		span.End("tool_error")
		inv.end = journal.Refusal(inv.ID, cmp.Or(err.Error(), "the tool failed"))
	}
	inv.end.DurationMS, inv.end.Capabilities = time.Since(began).Milliseconds(), inv.call.Ledger.Lines()
	r.admit(ctx, inv.end, inv.maxBytes)
	return inv
}

// finish journals a result along with the files that it left, so that no worker sees one without the
// other. It reports false if there is no result.
func (r *Run) finish(ctx context.Context, inv *invocation) bool {
	if inv.end == nil {
		return false
	}
	if inv.effect {
		switch state, err := r.deps.Sandbox.Save(context.WithoutCancel(ctx)); {
		case err != nil:
			inv.end.Failed, inv.end.Text = true, "the changes to the workspace were undone: "+err.Error()+"\nThe tool said:\n"+inv.end.Text
		case state != "" && state != r.state.Workspace:
			r.add(journal.Record{Workspace: &state})
		}
	}
	r.add(journal.Record{ToolEnd: inv.end})
	return true
}
