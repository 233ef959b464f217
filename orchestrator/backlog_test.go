package orchestrator

import (
	"slices"
	"testing"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
)

// awaitBacklog waits for the figures, since acknowledgements follow outcomes. An OldestMS of 1 stands for any age.
func (f *fleet) awaitBacklog(c *client.Client, want ...flow.Backlog) {
	f.t.Helper()
	var got []flow.Backlog
	for !slices.Equal(got, want) {
		list, err := c.Capacity(f.ctx)
		if err != nil {
			f.t.Fatalf("the backlog is %+v, want %+v: %v", got, want, err)
		}
		got = list.Backlog
		for i := range got {
			got[i].OldestMS = min(got[i].OldestMS, 1)
		}
	}
}

func TestEachTenantSeesItsOwnBacklog(t *testing.T) {
	f := newFleet(t)
	capped := registry()
	capped.Tenants["acme"] = flow.Tenant{MaxConcurrent: 2}
	f.stopCoordinator()
	f.startCoordinator(capped)
	acme, model := f.client(client.Options{Tenant: "acme"}), newGated()
	f.addWorker(model, worker.Config{Slots: 1})

	f.submit(ask("in flight"))
	receive(f, model.arrived)
	f.submit(ask("queued"))
	for range 3 {
		_, err := acme.Submit(f.ctx, flow.Request{Input: flow.Prompt("heavy"), FlowID: "heavy"})
		check.OK(t, err)
	}
	f.awaitBacklog(f.Client,
		flow.Backlog{Tenant: "default", Pool: "default", Queued: 1, OldestMS: 1, InFlight: 1, Demand: 2},
		flow.Backlog{Tenant: "default", Pool: "gpu"})
	f.awaitBacklog(acme,
		flow.Backlog{Tenant: "acme", Pool: "default"},
		flow.Backlog{Tenant: "acme", Pool: "gpu", Queued: 3, OldestMS: 1, Demand: 2})

	close(model.pass)
	f.awaitBacklog(f.Client, flow.Backlog{Tenant: "default", Pool: "default"}, flow.Backlog{Tenant: "default", Pool: "gpu"})
}

func TestAParkedRunIsNoDemand(t *testing.T) {
	f := newFleet(t)
	f.addPayingWorker(1)
	f.awaitEventOf(f.submit(ask("pay")), flow.EventWaiting)
	f.awaitBacklog(f.Client, flow.Backlog{Tenant: "default", Pool: "default"}, flow.Backlog{Tenant: "default", Pool: "gpu"})
}
