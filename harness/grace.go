package harness

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/runtimes"
)

const maxGrace = 30 * time.Second

// graceCauses tells the model why it must stop. The other reasons leave no room for a grace turn.
var graceCauses = map[flow.ReasonKind]string{
	flow.ReasonMaxIterations: "You have used all your turns.",
	flow.ReasonStall:         "Your last turn stalled.",
	flow.ReasonTurnTimeout:   "Your last turn took too long.",
	flow.ReasonFailureCap:    "Too many of your tool calls have failed.",
	flow.ReasonVeto:          "Too many of your replies were sent back.",
	flow.ReasonStopHook:      "A check has halted this run.",
	flow.ReasonToolLoop:      "You keep making the same call.",
}

// grace gives a stopped run that has nothing to show one try at summing up. Whether that works or
// not, the run ends as it would have.
func (r *Run) grace(ctx context.Context) error {
	s := r.state
	cause, granted := graceCauses[s.Stopping.Kind]
	if !granted || s.Graced || strings.TrimSpace(s.Text()) != "" {
		return nil
	}
	r.add(s.Abandoning()...)
	routes, err := r.routes()
	if err != nil {
		return nil // then there is no grace turn
	}
	next := routes[0]
	if i := slices.IndexFunc(routes, func(c route) bool { return !r.deps.Gate.Breaker(c.model.Provider).Tripped() }); i >= 0 {
		next = routes[i]
	}
	next.purpose = flow.PurposeGrace

	req := r.prompt(next.model)
	tokens, err := r.measure(next, &req)
	if due, ok := errors.AsType[*compactionDue](err); ok {
		due.blunt = true // there is no time for a summary
		err = r.compact(ctx, due)
		req = r.prompt(next.model)
		tokens = gate.PromptTokens(&req)
	}
	if err != nil {
		return nil // what does not fit cannot be summed up
	}
	req.Messages = append(req.Messages, userSays(cause+" Call no more tools. Sum up for the user what you have done and found, and what is left."))
	if req.ToolChoice, req.OutputSchema = (runtimes.ToolChoice{}), nil; len(req.Tools) > 0 {
		req.ToolChoice.Mode = runtimes.ChooseNone
	}
	graceCtx, cancel := context.WithTimeoutCause(ctx, min(maxGrace, r.limits.TurnTimeout, r.limits.StallTimeout), &gate.Stopped{Reason: *s.Stopping})
	defer cancel()
	defer r.watchdog.excuse()()
	err = r.call(graceCtx, next, gate.Pass{Request: req, PromptTokens: tokens, Guard: r.guard})
	if _, stopped := errors.AsType[*gate.Stopped](err); stopped {
		return nil
	}
	return err
}
