package bus

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/flowfleet/flowfleet/flow"
)

// Serve offers the API as a NATS micro service, shared with the other coordinators, until stop is
// called. Each verb's handler gets its calls in order, so it must not block.
func (c *Conn) Serve(handlers map[flow.Verb]func(*Call), _ func() bool) (stop func() error, err error) {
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
			if req.Reply() != "" && !strings.HasPrefix(req.Reply(), "_INBOX") {
				c.log.Warn("ignored a call whose reply subject does not start with _INBOX", "subject", req.Subject())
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
