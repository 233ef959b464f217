package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// ErrUnanswered marks a request that may have reached a tool service, and whose reply did not come.
var ErrUnanswered = errors.New("no answer came")

var errNotServed = errors.New("nobody is serving it")

// A ToolService is the tools that a tenant serves from a NATS client of its own.
type ToolService struct {
	conn   *Conn
	prefix string
}

// ToolService returns a tenant's service. Its name must have passed [flow.CheckName].
func (c *Conn) ToolService(tenant, name string) ToolService {
	return ToolService{conn: c, prefix: "fleet.tools." + tenant + "." + name + "."}
}

// A ToolCall is what a service is sent: the arguments as the body, and the rest as headers.
type ToolCall struct {
	Args                                             jsontext.Value
	IdempotencyKey, Agent, RunID, Session, Workspace string
	Traceparent                                      string
}

// List returns the description of each tool, as JSON, so that a bad one spoils no other. It keeps
// asking until ctx ends, in case the service is being restarted.
func (s ToolService) List(ctx context.Context, trace flow.Trace) ([]jsontext.Value, error) {
	const pause, patience = 100 * time.Millisecond, 2 * time.Second
	for {
		once, cancel := context.WithTimeout(ctx, patience)
		reply, err := s.request(once, &nats.Msg{Subject: s.prefix + "list", Header: Header(codec.JSON, trace), Data: []byte("{}")})
		cancel()
		if err == nil {
			return decodeTools(reply)
		}
		if again := errors.Is(err, errNotServed) || errors.Is(err, ErrUnanswered); !again || s.conn.sleep(ctx, pause) != nil {
			return nil, err
		}
	}
}

func decodeTools(reply *nats.Msg) ([]jsontext.Value, error) {
	var list struct {
		Tools []jsontext.Value `json:"tools"`
	}
	encoding, err := EncodingOf(reply.Header)
	if err == nil {
		err = encoding.Unmarshal(reply.Data, &list)
	}
	if err == nil && list.Tools == nil {
		err = errors.New("it has no tools field")
	}
	if err != nil {
		return nil, fmt.Errorf(`its list is not of the form {"tools": [...]}: %w`, err)
	}
	return list.Tools, nil
}

// Call sends one call, once, and returns the reply's body. Unless its error matches
// [ErrUnanswered], the service either refused the call or never had it.
func (s ToolService) Call(ctx context.Context, tool string, call ToolCall) (string, error) {
	header := Header(codec.JSON, flow.Trace{Parent: call.Traceparent})
	for name, value := range map[string]string{
		"Fleet-Idempotency-Key": call.IdempotencyKey,
		"Fleet-Agent":           call.Agent,
		"Fleet-Run-Id":          call.RunID,
		"Fleet-Session":         url.PathEscape(call.Session),
		"Fleet-Workspace":       call.Workspace,
	} {
		if value != "" {
			header.Set(name, value)
		}
	}
	reply, err := s.request(ctx, &nats.Msg{Subject: s.prefix + "call." + tool, Header: header, Data: call.Args})
	if err != nil {
		return "", err
	}
	return string(reply.Data), nil
}

// request does not use the connection's own inbox, or one from nats.NewInbox: from either, a service
// could work out where the worker awaits other replies, such as JetStream's. This one is random,
// takes one message, and is never answered.
func (s ToolService) request(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	link, err := s.conn.awaitLink(ctx) // Or the request would be kept, and sent at some later time.
	if err != nil {
		return nil, err
	}
	msg.Reply = cmp.Or(s.conn.nc.Opts.InboxPrefix, strings.TrimSuffix(nats.InboxPrefix, ".")) + "." + rand.Text()
	replies := make(chan *nats.Msg, 1)
	sub, err := s.conn.nc.ChanSubscribe(msg.Reply, replies)
	if err != nil {
		return nil, err
	}
	defer func() { _ = sub.Unsubscribe() }() // It has ended by itself if the reply came.
	if err = sub.AutoUnsubscribe(1); err == nil {
		err = s.conn.nc.PublishMsg(msg)
	}
	if err != nil {
		return nil, fmt.Errorf("send to %s: %w", msg.Subject, err)
	}
	select {
	case reply := <-replies:
		return reply, failureIn(msg.Subject, reply)
	case <-link.down:
		err = nats.ErrDisconnected
	case <-s.conn.closed:
		err = nats.ErrConnectionClosed
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, fmt.Errorf("%s: %w: %w", msg.Subject, ErrUnanswered, err)
}

func failureIn(subject string, reply *nats.Msg) error {
	if len(reply.Data) == 0 && reply.Header.Get("Status") == "503" {
		return fmt.Errorf("%s: %w", subject, errNotServed)
	}
	said := cmp.Or(headerValue(reply.Header, micro.ErrorHeader), headerValue(reply.Header, micro.ErrorCodeHeader))
	if said == "" {
		return nil
	}
	return errors.New(strings.TrimSpace(said + "\n" + string(reply.Data)))
}
