package harness

import (
	"context"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/harness/verify"
	"github.com/flowfleet/flowfleet/telemetry"
)

// maxRepairs is how often in a row an answer that does not fit the output schema is asked for again.
const maxRepairs = 2

// verifyCalls judges the latest reply's tool calls, unless something has been done about them already.
func (r *Run) verifyCalls() error {
	s := r.state
	begun := slices.ContainsFunc(s.Batch, func(c *journal.ToolCall) bool { return c.Start != nil || c.Approval != nil })
	if begun || s.Reply.Steer != nil || len(s.HandedBack) > 0 {
		return nil
	}
	verdict := verify.ToolLoop(s.Recent, r.limits.MaxRepeats, strings.TrimSpace(s.Text()) == "")
	return r.heed(verdict, flow.SteerToolLoop, flow.ReasonToolLoop, "This call was not run. Try something else, or answer with what you have.")
}

// verifyAnswer returns the run's end if every verifier lets the answer pass.
func (r *Run) verifyAnswer(ctx context.Context) (*journal.End, error) {
	end := journal.Ending(flow.ReasonCompleted)
	if schema := r.agent.OutputSchema; len(schema) > 0 {
		var verdict verify.Verdict
		if end.Output, verdict = verify.Output(schema, r.state.Text()); verdict.Action != verify.Pass {
			if r.state.Run.Request.Direct {
				return nil, &gate.Stopped{Reason: flow.TerminateReason{Kind: flow.ReasonVeto, Vetos: 1, Reason: verdict.Reason}}
			}
			return nil, r.heed(verdict, flow.SteerOutputSchema, flow.ReasonVeto, "Answer again, with only JSON that fits it.")
		}
	}
	if len(r.agent.StopHooks) == 0 {
		return &end, nil
	}
	verdict, err := r.askHooks(ctx)
	if err != nil {
		return nil, err
	}
	if verdict.Action != verify.Pass {
		return nil, r.heed(verdict, flow.SteerStopHook, flow.ReasonStopHook, "Deal with that before you finish.")
	}
	return &end, nil
}

func (r *Run) askHooks(ctx context.Context) (verify.Verdict, error) {
	if err := r.deps.Journal.Commit(ctx); err != nil { // the reply is paid for, and a hook may be slow
		return verify.Verdict{}, err
	}
	defer r.watchdog.excuse()()
	s, call := r.state, r.newCall()
	call.Traceparent, _ = telemetry.Headers(ctx)
	verdict, err := verify.Hooks(ctx, r.deps.StopHooks, r.agent.StopHooks, verify.Report{
		FinalText: s.Text(), Iterations: s.Iterations, ToolCallsMade: s.ToolCallsMade(), StopReason: string(s.Reply.Stop), Call: call,
	})
	if screened := r.guard.Check(flow.SurfaceToolResult, verdict.Reason); screened.Blocked {
		verdict.Reason = "its reason was blocked by a guardrail"
	} else {
		verdict.Reason = screened.Text
	}
	return verdict, err
}

// heed journals a veto, for the model to read along with the advice, and turns a halt into a stop.
func (r *Run) heed(verdict verify.Verdict, kind flow.SteerKind, halt flow.ReasonKind, advice string) error {
	switch verdict.Action {
	case verify.Halt:
		return &gate.Stopped{Reason: flow.TerminateReason{Kind: halt, Reason: verdict.Reason}}
	case verify.Veto:
		r.add(journal.Record{Steer: &journal.Steer{Kind: kind, Reason: verdict.Reason, Text: "[verifier veto] " + verdict.Reason + "\n" + advice}})
	case verify.Pass:
	}
	return nil
}
