// Package coordinator serves the fleet's API: it accepts runs, answers for them, carries out
// cancels and watches the workers. It keeps nothing that is not in the store, so any number can run.
package coordinator

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/orchestrator/budget"
	"github.com/flowfleet/flowfleet/orchestrator/session"
	"github.com/flowfleet/flowfleet/telemetry"
)

const stopGrace = 3 * time.Second

// Config says what a coordinator serves, and where.
type Config struct {
	Registry flow.Registry

	// URL is of NATS, and defaults to its usual port on loopback.
	URL         string
	NATSOptions []nats.Option
	// Embedded means that the server runs in this process, which then commits for the whole fleet.
	Embedded bool
	// Replicas is how many servers hold a new store. Zero accepts what an existing store has.
	Replicas int

	// These default to the process's global ones.
	Log            *slog.Logger
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
}

// A Coordinator serves the API.
type Coordinator struct {
	cfg      Config
	catalog  bus.Catalog
	listings listings
	latest   atomic.Pointer[flow.Registry]
	intake   *intake
	storage  storage
	tracer   telemetry.Tracer
	metrics  *telemetry.Metrics
	log      *slog.Logger
	calls    calls
	started  chan struct{}
	serving  atomic.Bool

	eventReadings      shelf[*journal.State, flow.Event]
	transcriptReadings shelf[transcription, flow.TranscriptMessage]

	// These are set by Run, before started is closed.
	conn          *bus.Conn
	store         *bus.Store
	sessions      *session.Sessions
	monitor       *bus.Monitor
	announcements *bus.Announcements
	books         *budget.Books
}

// New returns a coordinator that has not connected yet.
func New(cfg Config) (*Coordinator, error) {
	if cfg.TracerProvider == nil {
		cfg.TracerProvider = otel.GetTracerProvider()
	}
	if cfg.MeterProvider == nil {
		cfg.MeterProvider = otel.GetMeterProvider()
	}
	metrics, err := telemetry.NewMetrics(cfg.MeterProvider)
	if err != nil {
		return nil, err
	}
	c := &Coordinator{
		cfg: cfg, metrics: metrics, tracer: telemetry.NewTracer(cfg.TracerProvider),
		intake: newIntake(), storage: newStorage(),
		log: cmp.Or(cfg.Log, slog.Default()), started: make(chan struct{}),
	}
	c.latest.Store(withTenant(cfg.Registry))
	return c, nil
}

func withTenant(registry flow.Registry) *flow.Registry {
	if len(registry.Tenants) == 0 {
		registry.Tenants = map[string]flow.Tenant{flow.DefaultTenant: {}}
	}
	return &registry
}

func (c *Coordinator) registry() *flow.Registry { return c.latest.Load() }

// Reload resolves the requests that come from now on by another registry, or else changes nothing.
// Runs that have been accepted keep their flows, but go by the new budgets.
func (c *Coordinator) Reload(ctx context.Context, registry flow.Registry) error {
	select {
	case <-c.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	next := withTenant(registry)
	if err := c.store.CreateQueues(ctx, next.Tenants, next.Pools()); err != nil {
		return err
	}
	if err := c.books.SetBudgets(ctx, next.Tenants); err != nil {
		return err
	}
	c.latest.Store(next)
	return nil
}

// Started returns a channel that is closed once the API is served.
func (c *Coordinator) Started() <-chan struct{} { return c.started }

// Ready reports whether the coordinator is connected and serving.
func (c *Coordinator) Ready() bool { return c.serving.Load() && c.conn.Connected() }

// Run serves until ctx ends, waiting for NATS if it is not there yet. It may be called once.
func (c *Coordinator) Run(ctx context.Context) (err error) {
	if c.conn, err = bus.Connect(cmp.Or(c.cfg.URL, nats.DefaultURL), c.log, c.cfg.NATSOptions...); err != nil {
		return err
	}
	defer c.conn.Close()
	if err = c.open(ctx); err == nil {
		err = c.serve(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return cmp.Or(c.conn.Err(), err)
}

func (c *Coordinator) open(ctx context.Context) (err error) {
	c.store, err = bus.CreateStore(ctx, c.conn, bus.StoreConfig{
		Replicas: c.cfg.Replicas,
		Tenants:  c.registry().Tenants,
		Pools:    c.registry().Pools(),
	})
	if err != nil {
		return err
	}
	c.sessions = &session.Sessions{Conn: c.conn, Store: c.store, Metrics: c.metrics}
	c.monitor = c.store.NewMonitor()
	c.books = budget.NewBooks(c.sessions, c.monitor.Lost, c.log)
	c.store.BeforeRemoving = c.countUsage
	if c.announcements, err = c.conn.Announcements(); err != nil {
		return err
	}
	if err := c.observe(); err != nil {
		return err
	}
	if c.cfg.Embedded {
		c.log.Info("every write is synced to disk before it is acknowledged")
		return c.store.Relay()
	}
	// A client cannot see the server's sync_interval.
	c.log.Info("writes survive a crash of NATS; they survive a power cut only if it runs with sync_interval: always",
		"replicas", c.store.Replicas())
	return nil
}

func (c *Coordinator) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()

	awaitMonitor, err := c.monitor.Start(ctx)
	if err != nil {
		return err
	}
	background.Go(awaitMonitor)
	if err := c.books.SetBudgets(ctx, c.registry().Tenants); err != nil {
		return err
	}
	keepBooks, err := c.books.Start(ctx)
	if err != nil {
		return err
	}
	background.Go(keepBooks)
	background.Go(func() { c.tend(ctx) })
	signalled := make(chan error, 1)
	background.Go(func() { signalled <- c.runSignals(ctx) })
	stopService, err := c.conn.Serve(c.withTenantList(c.handlers(ctx)), func() bool { return c.registry().Authenticated })
	if err != nil {
		return err
	}
	c.serving.Store(true)
	close(c.started)
	c.log.Info("ready")

	select {
	case <-ctx.Done():
	case err = <-signalled:
		err = cmp.Or(err, c.conn.Err())
	}
	c.serving.Store(false)
	err = errors.Join(err, stopService())
	cancel()
	// A journal's write does not heed its context, and must not keep us here if NATS is away.
	impatience := time.AfterFunc(stopGrace, c.conn.Close)
	defer impatience.Stop()
	c.calls.close()
	background.Wait()
	return err
}
