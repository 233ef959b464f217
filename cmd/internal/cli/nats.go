package cli

import (
	"fmt"
	"os"

	"github.com/nats-io/nats.go"
)

// Server is the flags that say how to reach NATS.
type Server struct {
	NATS  string `name:"nats" env:"FLEET_NATS,NATS_URL" placeholder:"URL" help:"The NATS server, or several with commas."`
	Creds string `env:"FLEET_CREDS,NATS_CREDS" placeholder:"FILE" help:"A NATS credentials file."`
}

// Options returns the options for a connection with the given name.
func (s Server) Options(name string) ([]nats.Option, error) {
	if s.Creds == "" {
		return []nats.Option{nats.Name(name)}, nil
	}
	// A connection that keeps retrying would otherwise hide a wrong path.
	if _, err := os.Stat(s.Creds); err != nil {
		return nil, fmt.Errorf("NATS credentials: %w", err)
	}
	return []nats.Option{nats.Name(name), nats.UserCredentials(s.Creds)}, nil
}
