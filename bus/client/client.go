// Package client is the Go client of a fleet. It uses only the public subjects, as a client in any
// other language would.
//
// A refusal is returned as a [*flow.Error]. A run that fails is no error: its outcome says so.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/telemetry"
)

const (
	// A request waits firstTimeout, and is then sent again with twice as long, so that a slow answer
	// is not given up for ever. Every verb can be repeated. Together the waits outlast a cluster's election.
	firstTimeout, lastTimeout = 5 * time.Second, 20 * time.Second
	// absentFor is how long there may be no coordinator, which is enough for one to restart.
	absentFor  = 2 * time.Second
	retryPause = 100 * time.Millisecond
)

// ErrNoCoordinator means that NATS is there but no coordinator answers on it.
var ErrNoCoordinator = errors.New("no coordinator answers")

// A Client calls the fleet for one tenant. It is safe for concurrent use, and continues the trace
// of each context that it is given.
type Client struct {
	nc       *nats.Conn
	inbox    *inbox
	tenant   string
	encoding codec.Encoding
}

// Options are a client's settings.
type Options struct {
	// Tenant defaults to [flow.DefaultTenant].
	Tenant   string
	Encoding codec.Encoding
}

// Dial connects to NATS, with a connection that comes back quickly after an outage. The URL may hold
// credentials, as in nats://USER:PASSWORD@HOST.
func Dial(url string, opts ...nats.Option) (*nats.Conn, error) {
	return bus.Dial(url, opts...)
}

// New returns a client on a connection, which stays the caller's to close. Clients of several tenants
// can share one. Replies come to the tenant's inbox, whatever the connection's own prefix is.
func New(nc *nats.Conn, opts Options) (*Client, error) {
	tenant := cmp.Or(opts.Tenant, flow.DefaultTenant)
	if err := flow.CheckName(tenant); err != nil {
		return nil, fmt.Errorf("the tenant's name %w", err)
	}
	return &Client{nc: nc, inbox: inboxOf(nc, tenant), tenant: tenant, encoding: opts.Encoding}, nil
}

// call makes a request until it is answered, within bounds.
func call[Reply any](ctx context.Context, c *Client, verb flow.Verb, body any) (*Reply, error) {
	for timeout, giveUp := firstTimeout, time.Now().Add(absentFor); ; {
		reply, err := callOnce[Reply](ctx, c, verb, body, timeout)
		switch {
		case !passing(err):
			return reply, err
		case errors.Is(err, nats.ErrTimeout) && timeout < lastTimeout:
			timeout, giveUp = 2*timeout, time.Now().Add(absentFor)
		case time.Now().After(giveUp):
			return nil, err
		}
		if err := pause(ctx, retryPause); err != nil {
			return nil, err
		}
	}
}

func callOnce[Reply any](ctx context.Context, c *Client, verb flow.Verb, body any, timeout time.Duration) (*Reply, error) {
	data, err := c.encoding.Marshal(body)
	if err != nil {
		return nil, err
	}
	var trace flow.Trace
	trace.Parent, trace.State = telemetry.Headers(ctx)
	request := &nats.Msg{Subject: bus.APISubject(c.tenant, verb), Header: bus.Header(c.encoding, trace), Data: data}

	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	msg, err := c.inbox.request(waiting, request)
	switch {
	case err == nil:
		return decode[Reply](msg)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%s: %w", request.Subject, nats.ErrTimeout)
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, flow.Errorf(flow.CodeTooLarge, "the request has %d bytes, and NATS carries at most %d", len(data), c.nc.MaxPayload())
	}
	return nil, err
}

func decode[T any](msg *nats.Msg) (*T, error) {
	encoding, err := bus.EncodingOf(msg.Header)
	if err != nil {
		return nil, err
	}
	if !bus.IsRefusal(msg) {
		value := new(T)
		return value, encoding.Unmarshal(msg.Data, value)
	}
	refusal := flow.Refusal{Error: &flow.Error{}}
	if err := encoding.Unmarshal(msg.Data, &refusal); err != nil {
		return nil, err
	}
	return nil, refusal.Error
}

// passing reports whether an error may go away by itself.
func passing(err error) bool {
	return errors.Is(err, nats.ErrTimeout) || errors.Is(err, ErrNoCoordinator) || flow.HasCode(err, flow.CodeUnavailable)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
