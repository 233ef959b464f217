package client

import (
	"cmp"
	"context"
	"iter"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// Stream submits a request, calls accepted once it is stored, and yields what [FlowHandle.Events]
// would. It listens before it submits, so it reads the store only if it misses something.
func (c *Client) Stream(ctx context.Context, req flow.Request, accepted func(*FlowHandle)) iter.Seq2[flow.Event, error] {
	return func(yield func(flow.Event, error) bool) {
		req.RunID = cmp.Or(req.RunID, flow.NewRunID())
		f := &follower{handle: c.Handle(req.RunID), yield: func(event flow.Event) bool {
			err := c.unclip(ctx, event.Outcome.Run)
			return yield(event, err) && err == nil
		}}
		if err := f.lead(ctx, req, accepted); err != nil {
			yield(flow.Event{}, err)
		}
	}
}

// lead submits the request, and goes by its live events alone until the first gap or silence.
func (f *follower) lead(ctx context.Context, req flow.Request, accepted func(*FlowHandle)) error {
	live, err := f.handle.listen(bus.EventsSubject)
	if err != nil {
		return err
	}
	defer live.close()
	handle, err := f.handle.client.Submit(ctx, req)
	if err != nil {
		return err
	}
	accepted(handle)
	if !handle.Duplicate {
		if err := f.passLive(ctx, live); err != nil {
			return err
		}
	}
	return f.keepUp(ctx, live)
}
