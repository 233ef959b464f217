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

func TestAnExpiredRunDoesNotKeepItsSessionBusy(t *testing.T) {
	f := newStoredFleet(t, flow.Storage{}, nil)
	f.addWorker(echo, worker.Config{})
	// Each session is kept by a run that waits for a worker of another pool, while its last run expires.
	var waiting []flow.Request
	for _, onBusy := range []flow.OnBusy{flow.BusyReject, flow.BusyInterrupt} {
		name := string(onBusy)
		f.run(inSession(name, name, "a"))
		req := inSession(name, "after-"+name, "b")
		req.FlowID, req.OnBusy = "heavy", onBusy
		f.submit(req)
		waiting = append(waiting, req)
	}
	_, err := f.store.Expire(f.ctx, "default", 0)
	check.OK(t, err)

	f.addWorker(echo, worker.Config{Pool: "gpu"})
	for _, req := range waiting {
		check.Equal(t, "the answer with on_busy "+req.Session, f.run(req).FinalText, "a b")
	}
	info, err := f.stream.Info(f.ctx, jetstream.WithSubjectFilter("_fleet.signal.>"))
	check.OK(t, err)
	check.Equal(t, "cancels, which could hit whoever has such an id now", len(info.State.Subjects), 0)
}
