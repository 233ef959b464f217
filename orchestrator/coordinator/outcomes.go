package coordinator

import (
	"context"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	// An announcement can be missed, so a call that waits looks in the store as well, ever less often.
	firstRecheck, lastRecheck = 2 * time.Second, 30 * time.Second
	// feedWait is under the 2 s after which the least patient clients give up on a reply.
	feedWait = time.Second
	// maxFeedPage bounds the time that one page takes, as the size of a message bounds its bytes.
	maxFeedPage = 1000
)

// replyWithOutcome waits for as long as the run takes.
func (c *Coordinator) replyWithOutcome(ctx context.Context, s *submission) error {
	call, tenant, runID := s.call, s.run.Tenant, s.run.ID()
	call.Trace = s.run.Trace
	s.run, s.request, s.admission = nil, flow.Request{}, nil // the wait may be long, and the input large

	for look, recheck := s.duplicate, firstRecheck; call.Awaited(); look, recheck = true, min(2*recheck, lastRecheck) {
		interrupted := c.conn.Interrupted()
		if look {
			done, err := c.store.Done(ctx, tenant, runID)
			if err != nil {
				return err
			}
			if done != nil {
				bus.ReplyClipped(call, done.Outcome)
				return nil
			}
		}
		select {
		case announcement := <-s.announced:
			if call.Forward(announcement) {
				return nil
			}
		case <-interrupted:
			recheck = firstRecheck / 2
		case <-time.After(recheck):
		case <-ctx.Done():
			return errStopping
		}
	}
	return nil
}

// answer serves a final text that is too long for its outcome's message.
func (c *Coordinator) answer(ctx context.Context, call *bus.Call, q flow.AnswerQuery) error {
	run, err := c.findRun(ctx, call, q.RunID)
	if err != nil {
		return err
	}
	done, err := c.store.Done(ctx, run.Tenant, run.ID())
	switch {
	case err != nil:
		return err
	case done == nil:
		return flow.Errorf(flow.CodeInvalidRequest, "run %s has no outcome yet", run.ID())
	}
	text := done.Outcome.FinalText
	if q.After < 0 || len(flow.Clip(text, q.After)) != q.After {
		return flow.Errorf(flow.CodeInvalidRequest, "after must be the offset of a character in the text")
	}
	bus.ReplyClipped(call, flow.AnswerPage{Text: text[q.After:], Next: len(text), Structured: len(done.Outcome.Output) > 0})
	return nil
}

// outcomes serves the durable feed.
func (c *Coordinator) outcomes(ctx context.Context, call *bus.Call, q flow.OutcomesQuery) error {
	announced, stop := c.announcements.Await(call.Tenant, bus.AnyRun)
	defer stop()
	reply, err := c.feedPage(ctx, call, q.After)
	if err == nil && len(reply.Outcomes) == 0 {
		select {
		case <-announced:
			reply, err = c.feedPage(ctx, call, q.After)
		case <-time.After(feedWait):
		case <-ctx.Done():
		}
	}
	if err == nil {
		call.Reply(reply)
	}
	return err
}

func (c *Coordinator) feedPage(ctx context.Context, call *bus.Call, after uint64) (flow.OutcomesPage, error) {
	page := bus.NewPage[flow.Outcome](call)
	for done, err := range c.store.Feed(ctx, call.Tenant, after) {
		if err != nil {
			return flow.OutcomesPage{}, err
		}
		if len(page.Items) == maxFeedPage || !page.Add(done.Outcome) {
			break
		}
		after = done.Seq
	}
	return flow.OutcomesPage{Outcomes: page.Items, Next: after}, nil
}
