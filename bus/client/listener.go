package client

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/flow"
)

// recheckAfter is how long a silence lasts before the store is asked whether something was missed.
const recheckAfter = 2 * time.Second

// A listener gets one of a run's live subjects. It is not a synchronous subscription, since each
// of those allocates room for 65,536 messages.
type listener struct {
	sub      *nats.Subscription
	messages chan *nats.Msg
	closed   chan struct{}
}

func (h *FlowHandle) listen(subject func(tenant, runID string) string) (*listener, error) {
	if err := flow.CheckRunID(h.RunID); err != nil {
		return nil, err
	}
	l := &listener{messages: make(chan *nats.Msg), closed: make(chan struct{})}
	var err error
	l.sub, err = h.client.nc.Subscribe(subject(h.client.tenant, h.RunID), func(msg *nats.Msg) {
		select {
		case l.messages <- msg:
		case <-l.closed:
		}
	})
	return l, err
}

// next returns nil if it is time to ask the store instead.
func (l *listener) next(ctx context.Context) (*nats.Msg, error) {
	select {
	case msg := <-l.messages:
		return msg, nil
	case <-time.After(recheckAfter):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *listener) close() {
	close(l.closed)
	_ = l.sub.Unsubscribe() // it fails only if the connection is gone
}
