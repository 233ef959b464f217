package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// An inbox makes requests whose replies come to the tenant's own subjects. nats.Conn.Request would
// use one prefix for the whole connection, and would meet a refused permission with silence.
type inbox struct {
	inboxKey
	prefix string
	// rechecks are the turns of its listeners.
	rechecks chan struct{}

	mu      sync.Mutex
	sub     *nats.Subscription
	waiting map[string]waiter // by reply subject
}

type waiter struct {
	subject string
	result  chan result
}

type result struct {
	msg *nats.Msg
	err error
}

type inboxKey struct {
	nc     *nats.Conn
	tenant string
}

// inboxes are shared for as long as their connections last, so that a Client is cheap and needs no closing.
var inboxes = struct {
	sync.Mutex
	open map[inboxKey]*inbox
}{open: map[inboxKey]*inbox{}}

func inboxOf(nc *nats.Conn, tenant string) *inbox {
	inboxes.Lock()
	defer inboxes.Unlock()
	key := inboxKey{nc, tenant}
	if in, ok := inboxes.open[key]; ok {
		return in
	}
	in := &inbox{
		inboxKey: key, prefix: bus.InboxPrefix(tenant) + rand.Text() + ".",
		rechecks: make(chan struct{}, maxRechecks), waiting: map[string]waiter{},
	}
	inboxes.open[key] = in

	next := nc.ErrorHandler()
	nc.SetErrorHandler(func(nc *nats.Conn, sub *nats.Subscription, err error) {
		if denial, ok := bus.DenialOf(err); ok {
			in.deny(denial)
		}
		if next != nil {
			next(nc, sub, err)
		}
	})
	closed := nc.StatusChanged(nats.CLOSED)
	go func() {
		if !nc.IsClosed() {
			<-closed
		}
		in.fail(in.explain(nats.ErrConnectionClosed), everyone)
		inboxes.Lock()
		defer inboxes.Unlock()
		delete(inboxes.open, key)
	}()
	return in
}

func (in *inbox) request(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The tenant's other users can read this inbox, and must not be able to aim a reply of their own at it.
	msg.Reply = in.prefix + rand.Text()
	w := waiter{subject: msg.Subject, result: make(chan result, 1)}
	if err := in.expect(msg.Reply, w); err != nil {
		return nil, in.explain(err)
	}
	defer in.settle(msg.Reply, result{})
	if err := in.nc.PublishMsg(msg); err != nil {
		return nil, in.explain(err)
	}
	select {
	case r := <-w.result:
		if r.err == nil && len(r.msg.Data) == 0 && r.msg.Header.Get("Status") == "503" {
			return nil, ErrNoCoordinator
		}
		return r.msg, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (in *inbox) expect(reply string, w waiter) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.sub == nil {
		sub, err := in.nc.Subscribe(in.prefix+"*", func(msg *nats.Msg) { in.settle(msg.Subject, result{msg: msg}) })
		if err != nil {
			return err
		}
		in.sub = sub
	}
	in.waiting[reply] = w
	return nil
}

// settle ends the wait for a reply, if it has not ended.
func (in *inbox) settle(reply string, r result) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if w, ok := in.waiting[reply]; ok {
		delete(in.waiting, reply)
		w.result <- r
	}
}

// deny fails the requests that a denial dooms.
func (in *inbox) deny(denial bus.Denial) {
	switch {
	case !denial.Subscribe:
		in.fail(flow.Errorf(flow.CodeForbidden, "this user may not publish to %s", denial.Subject),
			func(w waiter) bool { return w.subject == denial.Subject })
	case denial.Subject == in.prefix+"*":
		in.mu.Lock()
		_ = in.sub.Unsubscribe() // the next request subscribes again, as rights can change
		in.sub = nil
		in.mu.Unlock()
		in.fail(flow.Errorf(flow.CodeForbidden, "this user may not act for the tenant %s: it may not subscribe to %s>", in.tenant, bus.InboxPrefix(in.tenant)), everyone)
	}
}

func (in *inbox) fail(err error, doomed func(waiter) bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for reply, w := range in.waiting {
		if doomed(w) {
			delete(in.waiting, reply)
			w.result <- result{err: err}
		}
	}
}

func everyone(waiter) bool { return true }

// explain prefers the reason why the connection closed, such as a password that was withdrawn.
func (in *inbox) explain(err error) error {
	if in.nc.IsClosed() {
		return cmp.Or(bus.CredentialsRefused(in.nc.LastError()), err)
	}
	return err
}
