package bus

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/flowfleet/flowfleet/flow"
)

// maxReplyBytes keeps a reply's first line well within what a server takes before it hangs up.
const maxReplyBytes = 512

// InboxPrefix returns how a tenant's reply subjects start.
func InboxPrefix(tenant string) string { return "_INBOX_" + tenant + "." }

// Serve offers the API as a NATS micro service, shared with the other coordinators, until stop is
// called. Each verb's handler gets its calls in order, so it must not block. authenticated reports
// whether the config has credentials.
func (c *Conn) Serve(handlers map[flow.Verb]func(*Call), authenticated func() bool) (stop func() error, err error) {
	service, err := micro.AddService(c.nc, micro.Config{
		Name:        "flowfleet",
		Version:     "1.0.0", // of the API
		Description: "Runs LLM agents on a fleet of workers",
	})
	if err != nil {
		return nil, err
	}
	for verb, handle := range handlers {
		handler := micro.HandlerFunc(func(req micro.Request) {
			// NATS lets a caller name any reply subject, and we would write there with the fleet's rights.
			prefix := c.replyPrefix(token(req.Subject(), 2), authenticated())
			if reply := req.Reply(); reply != "" && (!strings.HasPrefix(reply, prefix) || len(reply) > maxReplyBytes) {
				c.log.Warn("ignored a call whose reply subject is not an inbox of the caller's", "subject", req.Subject(), "inbox_prefix", prefix)
				return
			}
			handle(c.newCall(req.Subject(), req.Reply(), nats.Header(req.Headers()), req.Data()))
		})
		// With a limit, a burst that passed it would stop the whole service.
		unlimited := micro.WithEndpointPendingLimits(-1, -1)
		if err := service.AddEndpoint(string(verb), handler, micro.WithEndpointSubject(APISubject("*", verb)), unlimited); err != nil {
			return nil, fmt.Errorf("serve %s: %w", verb, err)
		}
	}
	return service.Stop, c.nc.Flush()
}

// replyPrefix returns how the reply subjects that a tenant may name start. An outside server can have
// users of which the config knows nothing, and its named tenants must be kept apart all the same.
func (c *Conn) replyPrefix(tenant string, authenticated bool) string {
	if authenticated || tenant != flow.DefaultTenant && c.nc.AuthRequired() {
		return InboxPrefix(tenant)
	}
	return "_INBOX"
}
