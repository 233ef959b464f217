package client

import (
	"cmp"
	"context"
	"iter"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// A FlowHandle is a run that has been accepted. It holds nothing that needs closing. Its waits
// last through restarts of the coordinator and of NATS.
type FlowHandle struct {
	RunID string
	// Session is the run's conversation, which a later request can name to continue it.
	Session string
	// Duplicate means that an earlier request had started the run.
	Duplicate bool

	client *Client
}

// Handle returns the handle of a run that was submitted elsewhere. Its Session is not set.
func (c *Client) Handle(runID string) *FlowHandle { return &FlowHandle{RunID: runID, client: c} }

// Cancel asks for the run to stop. It then ends with an outcome, as every run does.
func (h *FlowHandle) Cancel(ctx context.Context) error {
	_, err := h.client.Cancel(ctx, h.RunID)
	return err
}

// Wait returns the run's outcome, once there is one.
func (h *FlowHandle) Wait(ctx context.Context) (*flow.Outcome, error) {
	live, err := h.listen(bus.OutcomeSubject)
	if err != nil {
		return nil, err
	}
	defer live.close()
	for {
		outcome, err := h.client.Get(ctx, h.RunID)
		if err == nil && outcome.Status.Over() {
			return outcome, nil
		}
		if err != nil {
			if !passing(err) {
				return nil, err
			}
			live.recheckSoon()
		}
		msg, err := live.next(ctx)
		if err != nil {
			return nil, err
		}
		if msg != nil && !bus.IsRefusal(msg) {
			outcome, err := decode[flow.Outcome](msg)
			return outcome, cmp.Or(err, h.client.unclip(ctx, outcome))
		}
	}
}

// Events yields the run's events from its start until the complete event, however late it is
// called. Stored events come once each and in order, and the deltas of a reply that completes add
// up to the text of its message event. Reasoning is not stored, so some may be missed.
func (h *FlowHandle) Events(ctx context.Context) iter.Seq2[flow.Event, error] {
	return func(yield func(flow.Event, error) bool) {
		f := &follower{handle: h, yield: func(event flow.Event) bool {
			err := h.client.unclip(ctx, event.Outcome.Run)
			return yield(event, err) && err == nil
		}}
		if err := f.follow(ctx); err != nil {
			yield(flow.Event{}, err)
		}
	}
}
