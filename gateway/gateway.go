// Package gateway is a process's HTTP front door. Every process serves the endpoints that operators
// probe. A coordinator serves an [API] too, which is a client of the bus like any other.
package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// Config says what a process has to report.
type Config struct {
	// Ready reports whether the process can do its work now.
	Ready func() bool
	// Metrics serves Prometheus.
	Metrics http.Handler
	// API is optional.
	API *API
	// TLS, if set, makes the server speak HTTPS.
	TLS *tls.Config
	// Log gets the faults of connections. It defaults to the process's.
	Log *slog.Logger
}

// A Server serves /healthz, /readyz and /metrics, and the API if it has one.
type Server struct {
	listener net.Listener
	http     *http.Server
	served   func() error
	stop     context.CancelCauseFunc
}

// Start returns once the server is listening on addr.
func Start(ctx context.Context, addr string, cfg Config) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("serve HTTP: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(func() bool { return true }))
	mux.Handle("GET /readyz", probe(cfg.Ready))
	if cfg.API != nil {
		cfg.API.mount(mux)
		cfg.Metrics = cfg.API.guardMetrics(cfg.Metrics)
	}
	mux.Handle("GET /metrics", cfg.Metrics)
	if cfg.TLS != nil {
		listener = tls.NewListener(listener, cfg.TLS)
	}

	serving, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	s := &Server{listener: listener, stop: stop, http: &http.Server{
		Handler:           mux,
		BaseContext:       func(net.Listener) context.Context { return serving },
		ReadHeaderTimeout: 10 * time.Second,
		// Clients drop an idle connection sooner, so none sends a request as it is being closed.
		IdleTimeout:    10 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(cmp.Or(cfg.Log, slog.Default()).Handler(), slog.LevelWarn),
	}}
	served := make(chan error, 1)
	go func() { served <- s.http.Serve(listener) }()
	s.served = sync.OnceValue(func() error { return <-served })
	return s, nil
}

func probe(ok func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close stops the server, and reports if it had failed before. Requests under way are told so, and
// their runs go on.
func (s *Server) Close() error {
	s.stop(errStopping)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.http.Shutdown(ctx) // whoever is left is cut off next
	err := s.http.Close()
	if served := s.served(); !errors.Is(served, http.ErrServerClosed) {
		return served
	}
	return err
}
