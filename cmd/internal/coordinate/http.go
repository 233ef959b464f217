package coordinate

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/client"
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

// An HTTPServer is the coordinator's. One that found its default address taken serves nothing.
type HTTPServer struct {
	addr   string
	nc     *nats.Conn
	api    *gateway.API
	server *gateway.Server
	tls    atomic.Pointer[tls.Config]
}

// httpSettings are what a config file says about HTTP.
type httpSettings struct {
	access gateway.Access
	tls    *tls.Config
	// exposed means that other machines can connect.
	exposed bool
}

func readHTTP(file *config.Config, addr string) (s httpSettings, err error) {
	s.access.Tenants = slices.Sorted(maps.Keys(file.Registry.Tenants))
	if s.access.Credentials, err = file.Credentials(); err != nil {
		return s, err
	}
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return s, fmt.Errorf("--http: %w", err)
	}
	if s.exposed = !resolved.IP.IsLoopback(); s.exposed && len(s.access.Credentials) == 0 {
		return s, fmt.Errorf("refusing to serve HTTP on %s: beyond loopback it needs authentication, and the config has no auth.users", addr)
	}
	s.tls, err = file.TLS()
	return s, err
}

// CheckHTTP refuses an address beyond loopback if there are no credentials.
func (a Addresses) CheckHTTP(file *config.Config) error {
	_, err := readHTTP(file, cmp.Or(a.HTTP, defaultHTTP))
	return err
}

// StartHTTP starts the HTTP server. A second coordinator on a host does without the default address.
func (a Addresses) StartHTTP(ctx context.Context, cfg HTTPConfig) (*HTTPServer, error) {
	s := &HTTPServer{addr: cmp.Or(a.HTTP, defaultHTTP)}
	settings, err := readHTTP(cfg.File, s.addr)
	if err != nil {
		return nil, err
	}
	// The coordinator's own connection reports on NATS, so this one just waits for it.
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	s.nc, err = client.Dial(cmp.Or(cfg.URL, nats.DefaultURL), append(slices.Clip(cfg.NATSOptions), nats.RetryOnFailedConnect(true), quiet)...)
	if err != nil {
		return nil, err
	}
	s.api = gateway.NewAPI(s.nc, settings.access)
	web := gateway.Config{Ready: func() bool { return cfg.Ready() && s.nc.IsConnected() }, Metrics: cfg.Metrics, API: s.api, Log: cfg.Log}
	if s.tls.Store(settings.tls); settings.tls != nil {
		web.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.tls.Load(), nil }}
	}

	switch s.server, err = gateway.Start(ctx, s.addr, web); {
	case a.HTTP == "" && errors.Is(err, syscall.EADDRINUSE):
		cfg.Log.Warn("not serving HTTP, as its default address is taken; name another with --http", "address", defaultHTTP)
		return s, nil
	case err != nil:
		s.nc.Close()
		return nil, err
	case settings.exposed && settings.tls == nil:
		cfg.Log.Warn("HTTP is served beyond loopback without auth.tls, so its tokens cross the network in the clear")
	}
	cfg.Log.Info("serving HTTP", "address", s.server.Addr(), "console", s.URL())
	return s, nil
}

// URL returns the address of the console and the gateway, or "" if they are not served.
func (s *HTTPServer) URL() string {
	switch {
	case s.server == nil:
		return ""
	case s.tls.Load() != nil:
		return "https://" + s.server.Addr().String()
	default:
		return "http://" + s.server.Addr().String()
	}
}

// Reload checks a new config, and returns the function that puts it in force.
func (s *HTTPServer) Reload(file *config.Config) (apply func(), err error) {
	settings, err := readHTTP(file, s.addr)
	if err != nil {
		return nil, err
	}
	if (settings.tls == nil) != (s.tls.Load() == nil) {
		return nil, errors.New("turning TLS on or off needs a restart")
	}
	return func() {
		s.api.SetAccess(settings.access)
		s.tls.Store(settings.tls)
	}, nil
}

// Close stops the server.
func (s *HTTPServer) Close() error {
	defer s.nc.Close()
	if s.server == nil {
		return nil
	}
	return s.server.Close()
}
