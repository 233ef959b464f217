package client

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// A follower merges a run's live events, which can be missed or repeated, with its stored ones.
type follower struct {
	handle *FlowHandle
	yield  func(flow.Event) bool
	over   bool

	// seq is of the last stored event passed on.
	seq int
	// requestID is the latest model call, open says whether it is under way, and offset is how much
	// of its text has been passed on.
	requestID string
	open      bool
	offset    int
}

func (f *follower) follow(ctx context.Context) error {
	live, err := f.handle.listen(bus.EventsSubject)
	if err != nil {
		return err
	}
	defer live.close()
	return f.keepUp(ctx, live)
}

func (f *follower) keepUp(ctx context.Context, live *listener) error {
	// The first answer is insisted on, so that a wrong id or a missing fleet is reported.
	if err := f.catchUp(ctx, live); err != nil {
		return err
	}
	for !f.over {
		if err := f.passLive(ctx, live); err != nil {
			return err
		}
		if err := f.catchUp(ctx, live); err != nil {
			if !passing(err) {
				return err
			}
			live.recheckSoon()
		}
	}
	return nil
}

// passLive passes on live events until the first gap or silence.
func (f *follower) passLive(ctx context.Context, live *listener) error {
	for !f.over {
		msg, err := live.next(ctx)
		if msg == nil {
			return err
		}
		event, err := decode[flow.Event](msg)
		if err != nil || !f.accept(*event) {
			return err
		}
	}
	return nil
}

func (f *follower) catchUp(ctx context.Context, live *listener) error {
	for more := true; more && !f.over; {
		page, err := call[flow.EventsPage](ctx, f.handle.client, flow.VerbEvents, flow.EventsQuery{RunID: f.handle.RunID, After: f.seq})
		if live.answered(); err != nil {
			return err
		}
		for _, event := range page.Events {
			f.accept(event)
		}
		more = page.More
	}
	return nil
}

// accept passes on whatever is new in an event. It reports false if something before it is missing.
func (f *follower) accept(event flow.Event) bool {
	switch {
	case event.Seq == 0:
		return f.acceptLive(event)
	case event.Seq <= f.seq:
		return true
	case event.Seq > f.seq+1:
		return false
	}
	f.seq++
	switch event.Type {
	case flow.EventProviderRequest:
		f.requestID, f.open, f.offset = event.RequestID, true, 0
	case flow.EventProviderRequestEnd:
		f.open = false
	case flow.EventMessage:
		f.passText(flow.Event{Type: flow.EventDelta, RunID: event.RunID, Time: event.Time, RequestID: event.RequestID, Text: event.Text}, 0)
	default:
	}
	f.pass(event)
	f.over = f.over || event.Type == flow.EventComplete
	return true
}

func (f *follower) acceptLive(event flow.Event) bool {
	switch {
	case !f.open || event.RequestID != f.requestID:
		// It is late, or from a worker that has lost the run. Or its call's start was missed, and
		// the next stored event will show that.
	case event.Type != flow.EventDelta || event.Offset == nil:
		f.pass(event)
	case *event.Offset > f.offset:
		return false
	default:
		f.passText(event, *event.Offset)
	}
	return true
}

// passText passes on the part of a delta, which starts at offset, that has not been seen.
func (f *follower) passText(delta flow.Event, offset int) {
	if seen := f.offset - offset; seen < len(delta.Text) {
		delta.Text, delta.Offset = delta.Text[seen:], new(f.offset)
		f.offset += len(delta.Text)
		f.pass(delta)
	}
}

func (f *follower) pass(event flow.Event) { f.over = f.over || !f.yield(event) }
