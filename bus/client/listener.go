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

// maxRechecks bounds those of one connection. An overloaded fleet falls silent for all its listeners
// at once, and would never recover if they all asked.
const maxRechecks = 16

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
	// turns is shared, and holds a token for each listener that is asking.
	turns  chan struct{}
	asking bool
}

func (h *FlowHandle) listen(subject func(tenant, runID string) string) (*listener, error) {
	if err := flow.CheckRunID(h.RunID); err != nil {
		return nil, err
	}
	nc := h.client.nc
	l := &listener{
		nc: nc, messages: make(chan *nats.Msg), closed: make(chan struct{}),
		recheck: firstRecheck, reconnects: nc.Stats().Reconnects, turns: h.client.inbox.rechecks,
	}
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
	l.answered()
	var turn chan struct{} // until it is time
	for silence := firstRecheck; ; silence += firstRecheck {
		select {
		case msg := <-l.messages:
			l.recheckSoon()
			return msg, nil
		case turn <- struct{}{}:
			l.asking = true
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(firstRecheck):
		}
		switch reconnects := l.nc.Stats().Reconnects; {
		case !l.nc.IsConnected():
			l.recheckSoon()
			return nil, nil
		case reconnects != l.reconnects:
			l.reconnects, l.recheck, turn = reconnects, firstRecheck, l.turns
		case turn == nil && silence >= l.recheck:
			l.recheck, turn = min(2*l.recheck, lastRecheck), l.turns
		}
	}
}

// answered lets another listener ask.
func (l *listener) answered() {
	if l.asking {
		l.asking = false
		<-l.turns
	}
}

func (l *listener) recheckSoon() { l.recheck = firstRecheck }

func (l *listener) close() {
	l.answered()
	close(l.closed)
	_ = l.sub.Unsubscribe() // it fails only if the connection is gone
}
