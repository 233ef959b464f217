package client

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/flow"
)

// In a silence the store is asked whether something was missed, less and less often: thousands of
// listeners may be waiting for runs that are queued, or for models that think.
const firstRecheck, lastRecheck = 2 * time.Second, 16 * time.Second

// A listener gets one of a run's live subjects. It is not a synchronous subscription, since each
// of those allocates room for 65,536 messages.
type listener struct {
	nc       *nats.Conn
	sub      *nats.Subscription
	messages chan *nats.Msg
	closed   chan struct{}
	// recheck is how long the next silence may last, unless the count of reconnects moves on.
	recheck    time.Duration
	reconnects uint64
}

func (h *FlowHandle) listen(subject func(tenant, runID string) string) (*listener, error) {
	if err := flow.CheckRunID(h.RunID); err != nil {
		return nil, err
	}
	nc := h.client.nc
	l := &listener{nc: nc, messages: make(chan *nats.Msg), closed: make(chan struct{}), recheck: firstRecheck, reconnects: nc.Stats().Reconnects}
	var err error
	l.sub, err = nc.Subscribe(subject(h.client.tenant, h.RunID), func(msg *nats.Msg) {
		select {
		case l.messages <- msg:
		case <-l.closed:
		}
	})
	return l, err
}

// next returns nil if it is time to ask the store instead.
func (l *listener) next(ctx context.Context) (*nats.Msg, error) {
	for silence := firstRecheck; ; silence += firstRecheck {
		select {
		case msg := <-l.messages:
			l.recheckSoon()
			return msg, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(firstRecheck):
		}
		if reconnects := l.nc.Stats().Reconnects; reconnects != l.reconnects || !l.nc.IsConnected() {
			l.reconnects = reconnects
			l.recheckSoon()
			return nil, nil
		}
		if silence >= l.recheck {
			l.recheck = min(2*l.recheck, lastRecheck)
			return nil, nil
		}
	}
}

func (l *listener) recheckSoon() { l.recheck = firstRecheck }

func (l *listener) close() {
	close(l.closed)
	_ = l.sub.Unsubscribe() // it fails only if the connection is gone
}
