package harness

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// DefaultMaxTries rides out some ten seconds of a provider's trouble.
	DefaultMaxTries = 5
	firstBackoff    = 500 * time.Millisecond
	maxBackoff      = 30 * time.Second
	// maxRetryAfter is the longest wait that a provider can ask for. Past it the run fails, rather
	// than hold a slot.
	maxRetryAfter = 2 * time.Minute
)

// Think gets the model's next reply, which is then in [Run.State]. A call that fails for a passing
// reason is made again. The error of one that fails for good is a [*flow.Error].
func (r *Run) Think(ctx context.Context) error {
	if len(r.state.Pending) > 0 {
		return errors.New("the last reply's tool calls have no results yet: call Act before Think")
	}
	for {
		if err := r.interrupted(ctx); errors.Is(err, ErrHandover) {
			return err
		}
		err := r.deps.Gate.call(ctx, r, r.prompt())
		failure, failed := errors.AsType[*runtimes.Failure](err)
		if !failed {
			return err
		}
		if !failure.Retryable || r.state.Failures >= r.deps.MaxTries || failure.RetryAfter > maxRetryAfter {
			return &flow.Error{Code: flow.Code(failure.Code), Message: failure.Message, Retryable: failure.Retryable}
		}
		r.deps.Log.Warn("a model call failed and will be made again", "error", failure)
		if err := r.backOff(ctx, failure.RetryAfter); err != nil {
			return err
		}
	}
}

func (r *Run) prompt() *runtimes.Request {
	agent, history := &r.state.Run.Agent, r.state.Messages()
	messages := make([]runtimes.Message, 0, 1+len(history))
	if agent.Prompt != "" {
		messages = append(messages, runtimes.Message{Role: runtimes.RoleSystem, Content: runtimes.Text(agent.Prompt)})
	}
	return &runtimes.Request{
		Model:           agent.Model.Model,
		Messages:        append(messages, history...),
		Tools:           r.deps.Tools.Specs(),
		MaxOutputTokens: agent.MaxOutputTokens,
		Sampling:        agent.Sampling,
	}
}

// backOff commits the failure, so that listeners hear of it and it counts on any worker, and waits.
// An interruption ends the wait early, and is met by the next try.
func (r *Run) backOff(ctx context.Context, atLeast time.Duration) error {
	if err := r.deps.Journal.Commit(ctx); err != nil {
		return err
	}
	wait := min(firstBackoff<<min(r.state.Failures-1, 16), maxBackoff)
	select {
	case <-time.After(max(wait, atLeast) + rand.N(wait/2)):
	case <-r.deps.Handover:
	case <-ctx.Done():
	}
	return nil
}
