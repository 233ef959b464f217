package harness

import (
	"context"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
)

// Loop is the standard harness: think, run the tools that the model asks for, and think again.
type Loop struct{}

// Run goes on until the model has answered or a limit is reached.
func (Loop) Run(ctx context.Context, r *Run) (journal.End, error) {
	for {
		// Act comes first because a resumed run may have tool calls outstanding.
		if err := r.Act(ctx); err != nil {
			return journal.End{}, err
		}
		if reason, over := exit(r.State()); over {
			return journal.End{Reason: reason}, nil
		}
		if err := r.Think(ctx); err != nil {
			return journal.End{}, err
		}
	}
}

// exit returns the reason, if there is one, not to call the model again.
func exit(s *journal.State) (reason flow.TerminateReason, over bool) {
	switch reply := s.Reply; {
	case reply == nil:
	case reply.Stop == runtimes.StopRefusal:
		reason.Kind = flow.ReasonRefusal
	case reply.Stop == runtimes.StopLength:
		reason.Kind = flow.ReasonMaxOutputTokens
	case len(reply.Message.ToolCalls) > 0:
		if s.Iterations >= s.Run.Agent.MaxIterations {
			reason.Kind, reason.Used = flow.ReasonMaxIterations, s.Iterations
		}
	case strings.TrimSpace(reply.Message.Content.String()) == "":
		reason.Kind = flow.ReasonEmptyResponse
	default:
		reason.Kind = flow.ReasonCompleted
	}
	return reason, reason.Kind != ""
}
