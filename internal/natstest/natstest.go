// Package natstest gives a test a real NATS server of its own.
package natstest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/bus/embedded"
	"github.com/flowfleet/flowfleet/internal/check"
)

// Start returns the URL of a server on a free port, which stops when the test ends.
func Start(t testing.TB) string {
	t.Helper()
	server, err := embedded.Start(embedded.Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Log: Log(t)})
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, server.Close()) })
	return server.URL()
}

// Log returns a logger whose warnings go to the test's output.
func Log(t testing.TB) *slog.Logger {
	t.Helper()
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// Context returns a context that keeps a broken test from waiting for ever.
func Context(t testing.TB) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}
