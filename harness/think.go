package harness

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/runtimes"
)

// Think gets the model's next reply, which is then in [Run.State]. A call that fails is made again,
// or to the agent's fallbacks, where that may help. If none gives a reply, the error is a [*flow.Error].
func (r *Run) Think(ctx context.Context) error {
	if len(r.state.Pending) > 0 {
		return errors.New("the last reply's tool calls have no results yet: call Act before Think")
	}
	routes, err := r.routes()
	if err != nil {
		return err
	}
	for replies := r.state.Iterations; r.state.Iterations == replies; {
		next, wait, err := nextTry(routes, r.state.Setbacks, r.deps.MaxTries)
		if err == nil && wait > 0 {
			err = r.backOff(ctx, wait)
		}
		if err != nil {
			return err
		}
		// A cancel is left for the gate to meet, which records it.
		if err := r.interrupted(ctx); errors.Is(err, ErrHandover) {
			return err
		}
		err = r.deps.Gate.Call(ctx, gate.Pass{
			Journal: r.deps.Journal, Listener: r.deps.Listener, Tracer: r.deps.Tracer, Log: r.deps.Log,
			Purpose: next.purpose, Model: next.model, Sees: next.sees, Request: r.prompt(next.model),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) prompt(model runtimes.ModelRef) runtimes.Request {
	agent, history := &r.state.Run.Agent, r.state.Messages()
	messages := make([]runtimes.Message, 0, 1+len(history))
	if agent.Prompt != "" {
		messages = append(messages, runtimes.Message{Role: runtimes.RoleSystem, Content: runtimes.Text(agent.Prompt)})
	}
	req := runtimes.Request{
		Messages:        append(messages, history...),
		Tools:           r.deps.Tools.Specs(),
		ToolChoice:      agent.ToolChoice,
		MaxOutputTokens: agent.MaxOutputTokens,
		Sampling:        agent.Sampling,
		ThinkLevel:      string(agent.ThinkLevel),
	}
	if req.ToolChoice.Forced() && r.state.Iterations > 0 {
		req.ToolChoice = runtimes.ToolChoice{}
		if !r.deps.Gate.Capabilities(model.Provider).FreeToolChoice {
			req.ToolChoice.Mode = runtimes.ChooseNone
		}
	}
	return req
}

// backOff commits the failure, so that listeners hear of it and it counts on any worker, and waits.
// An interruption ends the wait early.
func (r *Run) backOff(ctx context.Context, wait time.Duration) error {
	if err := r.deps.Journal.Commit(ctx); err != nil {
		return err
	}
	r.deps.Log.Warn("a model call failed and will be made again", "error", r.state.Setbacks[0].Error.Message, "wait", wait)
	select {
	case <-time.After(wait + rand.N(min(wait/2, time.Second))):
	case <-r.deps.Handover:
	case <-ctx.Done():
	}
	return nil
}
