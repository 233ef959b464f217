package embedded

import (
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus"
)

// InProcess returns the option that connects to this server without the network, and with every right.
func (s *Server) InProcess() nats.Option {
	return func(opts *nats.Options) error {
		opts.InProcessServer, opts.User, opts.Password = host{s.nats, s.staging}, insider, s.door.insiderSecret
		return nil
	}
}

type host struct {
	*server.Server
	staging *staging
}

var _ bus.Host = host{}

func (h host) Subscribed(subject string) bool { return h.GlobalAccount().SubscriptionInterest(subject) }

func (h host) StageInMemory(stream string) error { return h.staging.ensure(stream) }
