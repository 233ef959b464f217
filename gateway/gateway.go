// Package gateway is a process's HTTP front door. It serves the endpoints that operators probe.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Config says what a process has to report.
type Config struct {
	// Ready reports whether the process can do its work now.
	Ready func() bool
	// Metrics serves Prometheus.
	Metrics http.Handler
}

// A Server serves /healthz, /readyz and /metrics.
type Server struct {
	listener net.Listener
	http     *http.Server
	served   chan error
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
	mux.Handle("GET /metrics", cfg.Metrics)
	s := &Server{listener: listener, http: &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, served: make(chan error, 1)}
	go func() { s.served <- s.http.Serve(listener) }()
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

// Close stops the server, and reports if it had failed before.
func (s *Server) Close() error {
	err := s.http.Close()
	if served := <-s.served; !errors.Is(served, http.ErrServerClosed) {
		return served
	}
	return err
}
