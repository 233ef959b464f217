package bus

import "github.com/nats-io/nats.go"

// EmbeddedServerName is the name of a NATS server that runs inside a coordinator. That coordinator
// commits for the whole fleet, because groups that each worker forms alone shrink as workers are added.
const EmbeddedServerName = "flowfleet-embedded"

func (c *Conn) embedded() bool { return c.nc.ConnectedServerName() == EmbeddedServerName }

// A Host is a server in this process, which can do more for the central committer than its protocol offers.
type Host interface {
	nats.InProcessConnProvider
	// Subscribed reports whether a message would reach anyone.
	Subscribed(subject string) bool
	// StageInMemory makes the stream's next atomic batch cost one sync. None may be under way.
	StageInMemory(stream string) error
}

// host returns nil if the server is in another process.
func (c *Conn) host() Host {
	host, _ := c.nc.Opts.InProcessServer.(Host)
	return host
}
