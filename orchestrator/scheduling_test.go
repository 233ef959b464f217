package orchestrator

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A cuttableLine carries one connection to the fleet's NATS. Once it is cut, whoever used it seems dead.
type cuttableLine struct {
	url string
	cut func()
}

func newCuttableLine(f *fleet) cuttableLine {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(f.t, err)
	server, err := net.Dial("tcp", strings.TrimPrefix(f.url, "nats://"))
	check.OK(f.t, err)
	var copying sync.WaitGroup
	copying.Go(func() {
		if user, err := listener.Accept(); err == nil {
			copying.Go(func() { _, _ = io.Copy(server, user) })
			_, _ = io.Copy(user, server)
			_ = user.Close()
		}
	})
	cut := func() {
		_, _ = listener.Close(), server.Close()
		copying.Wait()
	}
	f.t.Cleanup(cut)
	return cuttableLine{"nats://" + listener.Addr().String(), cut}
}

func TestAnotherTenantsRunStartsAtTheNextFreeSlot(t *testing.T) {
	f := newMeteredFleet(t, flow.Tenant{})
	model := newGated()
	f.addWorker(model, worker.Config{Slots: 1})
	f.submitMany(sized(20, 10_000), "busy")
	receive(f.fleet, model.arrived)

	seen := f.subscribe("$JS.ACK.FLEET.default~acme.>")
	_, err := f.client(client.Options{Tenant: "acme"}).Submit(f.ctx, ask("quiet"))
	check.OK(t, err)
	receive(f.fleet, seen) // the full worker has handed it back
	model.pass <- struct{}{}
	check.Equal(t, "the next to start", receive(f.fleet, model.arrived), "quiet")
}

func TestATenantKeepsToItsCapAndLeavesTheRestToOthers(t *testing.T) {
	f := newMeteredFleet(t, flow.Tenant{MaxConcurrent: 2})
	capped := f.submitMany(8, "hold")
	for range 2 {
		f.hire(worker.Config{Slots: 3}, runtimes.Limits{})
	}
	receive(f.fleet, f.model.arrived)
	receive(f.fleet, f.model.arrived)
	for range 10 {
		_, err := f.client(client.Options{Tenant: "acme"}).Run(f.ctx, ask("hello"))
		check.OK(t, err)
	}
	check.Equal(t, "runs started past the cap", len(f.model.arrived), 0)

	f.reload(flow.Tenant{MaxConcurrent: 3})
	receive(f.fleet, f.model.arrived)
	for range capped {
		f.model.pass <- struct{}{}
	}
	f.finish(capped...)
	_, peak := f.model.log()
	check.Equal(t, "the most at once", peak, 3)
}

func TestAProvidersConcurrencyDoesNotMultiplyWithWorkers(t *testing.T) {
	for name, limit := range map[string]int{"fewer than the workers": 2, "more": 5} {
		t.Run(name, func(t *testing.T) {
			f := newMeteredFleet(t, flow.Tenant{})
			for range 3 {
				f.hire(worker.Config{Slots: 4}, runtimes.Limits{Concurrent: limit})
			}
			handles := f.submitMany(16, "hold")
			for range limit {
				receive(f.fleet, f.model.arrived)
			}
			for range handles {
				f.model.pass <- struct{}{}
			}
			f.finish(handles...)
			_, peak := f.model.log()
			check.Equal(t, "the most at once", peak, limit)
		})
	}
}

func TestALostWorkersShareOfAProviderComesBack(t *testing.T) {
	f := newMeteredFleet(t, flow.Tenant{})
	line, one := newCuttableLine(f.fleet), runtimes.Limits{Concurrent: 1}
	f.hire(worker.Config{URL: line.url}, one)
	held := f.submit(ask("hold"))
	receive(f.fleet, f.model.arrived)
	line.cut()
	f.hire(worker.Config{}, one)
	receive(f.fleet, f.model.arrived)
	close(f.model.pass)
	f.finish(held)
}

func TestAWaitForAProviderYieldsToACancelAndAHandover(t *testing.T) {
	f := newMeteredFleet(t, flow.Tenant{})
	onceAMinute := runtimes.Limits{RequestsPerMinute: 1}
	stop := f.hire(worker.Config{Slots: 1}, onceAMinute)
	f.run(ask("first"))
	f.hire(worker.Config{Slots: 1, Pool: "gpu"}, onceAMinute)
	moved, cancelled := f.submit(ask("second")), f.submit(flow.Request{Input: flow.Prompt("third"), FlowID: "heavy"})
	for _, handle := range []*client.FlowHandle{moved, cancelled} {
		f.until("the run is on a worker", func() bool {
			status, err := f.Status(f.ctx, handle.RunID)
			return err == nil && status.Status == flow.StatusRunning
		})
	}
	_, err := f.Cancel(f.ctx, cancelled.RunID)
	check.OK(t, err)
	check.Equal(t, "the cancelled run", f.wait(cancelled).Status, flow.StatusCancelled)
	stop()
	calls, _ := f.model.log()
	check.Equal(t, "calls", calls, 1)

	f.hire(worker.Config{}, runtimes.Limits{})
	f.finish(moved)
}
