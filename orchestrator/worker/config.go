package worker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/harness/verify"
	"github.com/flowfleet/flowfleet/runtimes"
)

// DefaultSlots is how many runs a worker takes at once, unless told otherwise.
const DefaultSlots = 256

// Config is what a worker brings to a run. The agent itself comes with the run, from the coordinator.
type Config struct {
	// URL is of NATS, and defaults to its usual port on loopback.
	URL         string
	NATSOptions []nats.Option
	// Pool defaults to [flow.DefaultPool], and Slots to [DefaultSlots].
	Pool  string
	Slots int

	// Providers are keyed by the name that comes before the colon in an agent's model.
	Providers map[string]runtimes.Provider
	// Tools are all that the worker has. Include [tools.Builtins] to offer those.
	Tools []tools.Tool
	// Sources offer more, such as those of MCP servers.
	Sources []tools.Source
	// Contract, if set, must allow every model call, whatever the run's own contracts say.
	Contract *contract.Policy
	// ObservePayload, if set, is shown each request that is about to be sent.
	ObservePayload gate.Observer
	// StopHooks are those that agents may name.
	StopHooks map[string]verify.Hook
	// Workspaces gives, by tenant and name, the directories that requests may ask for.
	Workspaces map[string]map[string]string
	// Sandbox, if set, opens each run's workspace in place of that.
	Sandbox sandbox.Factory
	// Harness defaults to [harness.Loop].
	Harness HarnessRunner

	// These default to the process's global ones.
	Log            *slog.Logger
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
}

// A HarnessRunner drives a run, in place of [harness.Loop].
type HarnessRunner = harness.Runner

// HarnessFunc lets an ordinary function be a [HarnessRunner].
type HarnessFunc func(ctx context.Context, run *harness.Run) (journal.End, error)

// Run calls f.
func (f HarnessFunc) Run(ctx context.Context, run *harness.Run) (journal.End, error) {
	return f(ctx, run)
}

func (cfg *Config) complete() error {
	cfg.URL = cmp.Or(cfg.URL, nats.DefaultURL)
	cfg.Pool = cmp.Or(cfg.Pool, flow.DefaultPool)
	cfg.Slots = cmp.Or(cfg.Slots, DefaultSlots)
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	if cfg.MeterProvider == nil {
		cfg.MeterProvider = otel.GetMeterProvider()
	}
	if err := flow.CheckName(cfg.Pool); err != nil {
		return fmt.Errorf("the pool's name %w", err)
	}
	if cfg.Slots < 0 {
		return fmt.Errorf("a worker needs at least 1 slot, not %d", cfg.Slots)
	}
	return nil
}
