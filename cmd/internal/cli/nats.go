package cli

import (
	"fmt"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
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
	// A connection that keeps retrying would otherwise hide a wrong file.
	creds, err := os.ReadFile(s.Creds)
	if err == nil {
		_, err = nkeys.ParseDecoratedNKey(creds)
	}
	if err != nil {
		return nil, fmt.Errorf("NATS credentials in %s: %w", s.Creds, err)
	}
	return []nats.Option{nats.Name(name), nats.UserCredentials(s.Creds)}, nil
}
