package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/gateway/openai"
)

// A chat is a chat completion under way.
type chat struct {
	*call
	request  openai.Request
	run      *openai.Translation
	response *openai.Response
	// keyed means that the request has an Idempotency-Key, so that its client can come back for the run.
	keyed bool
	// stream stays unopened for an answer in one piece.
	stream *eventStream
	// accepted means that the run is known to be stored, and over that it has its outcome.
	accepted, over bool
}

func (api *API) chat(call *call) error {
	c := &chat{call: call, stream: &eventStream{w: call.w}}
	defer c.stream.close()
	body, err := c.decode(&c.request)
	if err != nil {
		return err
	}
	if c.run, err = c.request.Translate(); err != nil {
		return err
	}
	c.run.RunID = keyedRunID(c.r)
	c.keyed = c.run.RunID != ""
	// A direct call has no effect to repeat, unless it adds to a session.
	guarded := !c.keyed && (!c.run.Direct || c.run.Session != "")
	var mark fingerprint
	if guarded {
		mark = fingerprintOf(c.caller.Tenant, body)
		if c.run.RunID, err = api.unanswered.resume(c, mark); err != nil {
			return err
		}
	}
	if c.run.RunID == "" {
		c.run.RunID = flow.NewRunID()
	}

	if err = c.answer(); err == nil {
		return nil
	}
	stopping := errors.Is(context.Cause(c.ctx), errStopping)
	if guarded && stopping { // the gateway that got a retry would know nothing of this run
		c.accepted, err = true, openai.Unanswered(flow.CodeUnavailable, "the gateway is stopping, and the run goes on without it")
	}
	failure := c.explain(err)
	streaming := c.stream.close()
	gone := c.ctx.Err() != nil && !stopping
	abandoned := !c.keyed && !c.over && !stopping && (gone || streaming)
	if guarded && !streaming && (gone || invitesRetry(failure)) {
		api.unanswered.add(mark, attempt{runID: c.run.RunID, cancelled: abandoned})
	}
	if abandoned {
		defer c.cancel()
	}
	if !streaming {
		return failure
	}
	return c.stream.send(0, "", errorBody{failure})
}

func (c *chat) answer() error {
	nameRun(c.w, c.run.RunID)
	for _, warning := range c.run.Warnings {
		c.w.Header().Add("X-Fleet-Warning", warning)
	}
	c.response = openai.NewResponse(&c.request, c.run)
	if c.request.Stream {
		return c.streamAnswer()
	}
	outcome, err := c.fleet.Run(c.ctx, c.run.Request)
	if err != nil {
		return err
	}
	c.accepted, c.over = true, true
	return c.reply(c.response.Whole(outcome))
}

func (c *chat) streamAnswer() error {
	var answer openai.Answer
	var live bool
	accepted := func(run *client.FlowHandle) {
		c.accepted = true
		c.stream.keepAlive()
		// A replay would meet the same withdrawn text as the first time, and JSON that needs repair is
		// no use to anyone. Both wait for the final text.
		live = !run.Duplicate && !c.run.HasSchema()
	}
	for event, err := range c.fleet.Stream(c.ctx, c.run.Request, accepted) {
		switch {
		case err != nil:
			return err
		case event.Type == flow.EventComplete:
			c.over = true
			return c.finish(&answer, event.Outcome.Run)
		case event.Type == flow.EventToolCallStart, event.Type == flow.EventApprovalRequired:
			c.stream.comment(string(event.Type)) // once it has the headers, no SDK sends the request again
		}
		if live {
			if err := c.relay(answer.Add(&event)); err != nil {
				return err
			}
		}
	}
	return flow.Errorf(flow.CodeInternal, "the run's events ended with no outcome")
}

func (c *chat) relay(delta openai.Delta, err error) error {
	if err != nil || delta.Content+delta.Reasoning == "" {
		return err
	}
	return c.stream.send(0, "", c.response.Chunk(delta))
}

func (c *chat) finish(answer *openai.Answer, outcome *flow.Outcome) error {
	chunks, err := c.response.LastChunks(answer, outcome)
	if err != nil {
		return err
	}
	for _, chunk := range chunks {
		if err := c.stream.send(0, "", chunk); err != nil {
			return err
		}
	}
	c.stream.write([]byte("data: [DONE]"))
	return nil
}

func (c *chat) explain(err error) *openai.Error {
	failure := explain(c.ctx, err)
	switch code := failure.Code; {
	case c.accepted:
		failure.RunID = c.run.RunID
	case code == flow.CodeUnknownAgent, code == flow.CodeUnknownFlow:
		return openai.UnknownModel(c.request.Model)
	case code == flow.CodeRunIDConflict:
		failure.Message = "the Idempotency-Key was used for a different request"
	}
	return failure
}

// cancel stops a run whose answer nobody can get. Its submit may still be on the way to the store.
func (c *chat) cancel() {
	ctx, stop := context.WithTimeout(context.WithoutCancel(c.ctx), 30*time.Second)
	defer stop()
	for pause := 50 * time.Millisecond; pause < 5*time.Second; pause *= 2 {
		if _, err := c.fleet.Cancel(ctx, c.run.RunID); !flow.HasCode(err, flow.CodeUnknownRun) {
			return
		}
		time.Sleep(pause)
	}
}
