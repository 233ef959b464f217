// Package worker takes runs from the fleet's queues and executes them. It keeps nothing that
// another worker would need, so any number can run, and any can die.
//
// A Go program embeds one with [New] and [Worker.Run], to bring its own tools, runtimes, harness or
// sandboxes.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness"
	"github.com/flowfleet/flowfleet/orchestrator/budget"
	"github.com/flowfleet/flowfleet/orchestrator/session"
	"github.com/flowfleet/flowfleet/orchestrator/throttle"
	"github.com/flowfleet/flowfleet/telemetry"
)

// abortGrace is how long an aborted worker tries to release its runs.
const abortGrace = 3 * time.Second

// A Worker executes runs.
type Worker struct {
	cfg     Config
	info    flow.WorkerInfo
	tracer  telemetry.Tracer
	metrics *telemetry.Metrics
	log     *slog.Logger
	held    heldRuns

	kitMu sync.Mutex
	kit   *kit

	// aborted ends, with the cause [harness.ErrHandover], at the second stage of a shutdown.
	aborted context.Context
	abort   context.CancelCauseFunc

	// These are set by Run, before pulling becomes true.
	working   context.Context // ends at the first stage
	sessions  *session.Sessions
	puller    *bus.Puller
	wallets   *budget.Wallets
	throttles *throttle.Throttles
	pulling   atomic.Bool
}

// New checks the config and returns a worker that has not connected yet.
func New(cfg Config) (*Worker, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	w := &Worker{cfg: cfg, info: identify(cfg), tracer: telemetry.NewTracer(cfg.TracerProvider)}
	w.log = cfg.Log.With(telemetry.LogWorker, w.info.ID)
	var err error
	if w.metrics, err = telemetry.NewMetrics(cfg.MeterProvider); err != nil {
		return nil, err
	}
	if w.kit, err = newKit(cfg); err != nil {
		return nil, err
	}
	w.aborted, w.abort = context.WithCancelCause(context.Background())
	return w, nil
}

// identify gives an id that is never used again, since a restarted worker holds nothing. Tenants see
// it, so it says nothing of the host.
func identify(cfg Config) flow.WorkerInfo {
	host, _ := os.Hostname() // it only makes the worker easier to place
	id := "w-" + strings.ToLower(rand.Text()[:12])
	return flow.WorkerInfo{ID: id, Host: host, PID: os.Getpid(), Pool: cfg.Pool, Slots: cfg.Slots, Started: time.Now().UTC()}
}

// Ready reports whether the worker is connected and taking runs.
func (w *Worker) Ready() bool {
	return w.pulling.Load() && !w.isStopping() && w.sessions.Conn.Connected()
}

// Run works until ctx ends, waiting for NATS and a coordinator if they are not there yet. It then
// takes no more runs, lets the step in hand of each finish, hands them over, and returns. It may be
// called once.
func (w *Worker) Run(ctx context.Context) error {
	defer func() { w.swapKit(nil).release() }()
	conn, err := bus.Connect(w.cfg.URL, w.log, w.cfg.NATSOptions...)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	returned := make(chan struct{})
	defer close(returned)
	go w.enforceAbort(conn, stop, returned)

	store, err := bus.OpenStore(ctx, conn)
	if err == nil {
		err = w.work(ctx, conn, store)
	}
	switch {
	case conn.Err() != nil && !errors.Is(context.Cause(w.aborted), harness.ErrHandover):
		return conn.Err()
	case ctx.Err() != nil:
		return nil
	}
	return err
}

func (w *Worker) work(ctx context.Context, conn *bus.Conn, store *bus.Store) (err error) {
	w.working = ctx
	w.sessions = &session.Sessions{Conn: conn, Store: store, Metrics: w.metrics}
	if w.wallets, err = budget.NewWallets(conn, store, w.info.ID); err != nil {
		return err
	}
	defer w.wallets.Close()
	if w.throttles, err = throttle.New(conn, store, w.info.ID, w.log); err != nil {
		return err
	}
	defer w.throttles.Close()
	w.puller = store.NewPuller(w.cfg.Pool, w.cfg.Slots, w.handle)
	w.puller.OnDoubt = w.giveUpIfDeposed
	if err := w.metrics.ObserveSlots(w.cfg.Pool, w.cfg.Slots, w.puller.Busy); err != nil {
		return err
	}
	if err := w.puller.Attend(w.info.ID, w.answer); err != nil {
		return err
	}
	w.pulling.Store(true)
	w.log.Info("ready", "pool", w.cfg.Pool, "slots", w.cfg.Slots)
	return w.puller.Run(ctx)
}

// Abort is the second stage of a shutdown: it cuts the steps in hand short, and hands their runs
// over all the same. A model call will be made again; a tool with effects ends as outcome unknown.
func (w *Worker) Abort() { w.abort(harness.ErrHandover) }

// enforceAbort makes sure that Run returns after an abort even if NATS is away, and that no step
// goes on once the connection has ended.
func (w *Worker) enforceAbort(conn *bus.Conn, stop context.CancelFunc, returned <-chan struct{}) {
	select {
	case <-conn.Closed():
		w.abort(bus.ErrClosed)
	case <-w.aborted.Done():
	}
	stop()
	select {
	case <-time.After(abortGrace):
		conn.Close()
	case <-returned:
	}
}

func (w *Worker) isStopping() bool { return w.working.Err() != nil }
