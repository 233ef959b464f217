package harness

import (
	"context"
	"errors"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/runtimes"
)

// How often in a row the model is asked again after a blank reply, and for the rest of one that was cut off.
const maxBlankRetries, maxContinuations = 2, 3

// Loop is the standard harness: think, run the tools that the model asks for, and think again.
type Loop struct{}

// Run goes on until the model has answered or a limit is reached.
func (Loop) Run(ctx context.Context, r *Run) (journal.End, error) {
	for r.state.Stopping == nil {
		end, err := r.turn(ctx)
		if end != nil {
			return *end, nil
		}
		if stopped, ok := errors.AsType[*gate.Stopped](err); ok && ctx.Err() == nil {
			r.add(journal.Record{Stop: &stopped.Reason})
		} else if err != nil {
			return journal.End{}, err
		}
	}
	return journal.End{Reason: *r.state.Stopping}, r.grace(ctx)
}

// turn deals with the latest reply, which is where a resumed run stands, and gets the next unless
// that one ends the run.
func (r *Run) turn(ctx context.Context) (*journal.End, error) {
	if r.state.Reply != nil {
		if end, err := r.respond(ctx); end != nil || err != nil {
			return end, err
		}
		if err := r.checkCaps(); err != nil {
			return nil, err
		}
	}
	return nil, r.Think(ctx)
}

// respond returns neither an end nor an error if the model is to be called again.
func (r *Run) respond(ctx context.Context) (*journal.End, error) {
	s, reply := r.state, r.state.Reply
	once := s.Run.Request.Direct
	switch blocked := reply.Blocked(""); {
	case blocked != nil:
		return nil, &gate.Stopped{Reason: flow.TerminateReason{Kind: flow.ReasonOutputBlocked, Reason: blocked.Reason}}
	case reply.Stop == runtimes.StopRefusal:
		return nil, gate.Stop(flow.ReasonRefusal)
	case len(reply.Message.ToolCalls) > 0:
		return r.respondToCalls(ctx)
	case reply.Steer != nil:
	case reply.Stop == runtimes.StopLength:
		// A provider that ignores the limit would only run away again.
		if once || reply.Breached || s.Streaks.Continuations >= maxContinuations {
			return nil, gate.Stop(flow.ReasonMaxOutputTokens)
		}
		r.add(journal.Record{Steer: continuation(s.Text())})
	case s.Streaks.Blanks == 0 || once:
		return r.verifyAnswer(ctx)
	case s.Streaks.Blanks > maxBlankRetries:
		return nil, gate.Stop(flow.ReasonEmptyResponse)
	}
	return nil, nil
}

func (r *Run) respondToCalls(ctx context.Context) (*journal.End, error) {
	if err := r.verifyCalls(); err != nil {
		return nil, err
	}
	if err := r.Act(ctx); err != nil || len(r.state.HandedBack) == 0 {
		return nil, err
	}
	return new(journal.Ending(flow.ReasonCompleted)), nil
}

// checkCaps returns the limit, if there is one, that forbids another turn.
func (r *Run) checkCaps() error {
	var reason flow.TerminateReason
	switch s, steer := r.state, r.state.Reply.Steer; {
	case steer != nil && steer.Kind == flow.SteerContinue:
		return nil // the same turn goes on
	case s.Streaks.Failures >= r.limits.MaxFailures:
		reason = flow.TerminateReason{Kind: flow.ReasonFailureCap, Consecutive: s.Streaks.Failures}
	case steer != nil && (s.Streaks.Vetoes >= r.limits.MaxVetoes || s.Streaks.Repairs > maxRepairs):
		reason = flow.TerminateReason{Kind: flow.ReasonVeto, Vetos: s.Streaks.Vetoes, Reason: steer.Reason}
	case s.Iterations >= r.agent.MaxIterations:
		reason = flow.TerminateReason{Kind: flow.ReasonMaxIterations, Used: s.Iterations}
	default:
		return nil
	}
	return &gate.Stopped{Reason: reason}
}

func continuation(textSoFar string) *journal.Steer {
	if textSoFar == "" {
		return &journal.Steer{Kind: flow.SteerContinue, Text: "Your reply reached the output limit before any of it was usable. Try again, in smaller steps."}
	}
	return &journal.Steer{Kind: flow.SteerContinue, Text: "Your reply was cut off by the output limit. Continue exactly where it stops, and repeat nothing."}
}
