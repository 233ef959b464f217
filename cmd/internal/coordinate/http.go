package coordinate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/gateway"
	"github.com/flowfleet/flowfleet/orchestrator/config"
)

const defaultHTTP = "127.0.0.1:8420"

// HTTPConfig is what the coordinator's HTTP server needs.
type HTTPConfig struct {
	File *config.Config
	// URL and NATSOptions make a connection with the coordinator's own rights.
	URL         string
	NATSOptions []nats.Option
	Ready       func() bool
	Metrics     http.Handler
	Log         *slog.Logger
}

// An HTTPServer is the coordinator's.
type HTTPServer struct{ server *gateway.Server }

// Reload checks a new config, and returns the function that puts it in force.
func (s *HTTPServer) Reload(*config.Config) (apply func(), err error) { return func() {}, nil }

// Close stops the server.
func (s *HTTPServer) Close() error {
	if s.server == nil {
		return nil
	}
	return s.server.Close()
}

// CheckHTTP refuses an address beyond loopback, since the coordinator's HTTP has no authentication.
func (a Addresses) CheckHTTP(*config.Config) error {
	addr, err := net.ResolveTCPAddr("tcp", cmp.Or(a.HTTP, defaultHTTP))
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	if !addr.IP.IsLoopback() {
		return fmt.Errorf("refusing to serve HTTP on %s: beyond loopback it needs authentication, which it lacks", a.HTTP)
	}
	return nil
}

// StartHTTP starts the HTTP server. A second coordinator on a host does without the default address.
func (a Addresses) StartHTTP(ctx context.Context, cfg HTTPConfig) (*HTTPServer, error) {
	server, err := gateway.Start(ctx, cmp.Or(a.HTTP, defaultHTTP), gateway.Config{Ready: cfg.Ready, Metrics: cfg.Metrics})
	if a.HTTP == "" && errors.Is(err, syscall.EADDRINUSE) {
		cfg.Log.Warn("not serving HTTP, as its default address is taken; name another with --http", "address", defaultHTTP)
		return &HTTPServer{}, nil
	}
	if err != nil {
		return nil, err
	}
	cfg.Log.Info("serving HTTP", "address", server.Addr())
	return &HTTPServer{server}, nil
}
