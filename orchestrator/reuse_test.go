package orchestrator

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
)

func TestACancelIsNotForALaterRunWithTheSameID(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{}, nil)
	f.submit(inSession("chat", "id", "a"))
	run, err := f.store.Run(f.ctx, "default", "id")
	check.OK(t, err)

	// The id is used again when a sweep has taken the run but not its signal, which no coordinator has heeded yet.
	f.stopCoordinator()
	_, err = f.store.Cancel(f.ctx, "default", "id")
	check.OK(t, err)
	check.OK(t, f.stream.Purge(f.ctx, jetstream.WithPurgeSubject("_fleet.run.>")))
	_, _, err = f.store.Admit(f.ctx, run).Wait(f.ctx)
	check.OK(t, err)
	f.startCoordinator(registry())
	f.until(func() bool {
		signals, err := f.stream.Consumer(f.ctx, "~signals~")
		check.OK(t, err)
		return signals.CachedInfo().AckFloor.Consumer > 0
	})

	f.addWorker(echo, worker.Config{})
	check.Equal(t, "status", f.run(inSession("chat", "id", "a")).Status, flow.StatusCompleted)
}
