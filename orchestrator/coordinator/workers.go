package coordinator

import (
	"context"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/telemetry"
)

// lookTimeout keeps a reading of the metrics within a scrape's usual timeout while NATS is slow.
const lookTimeout = 3 * time.Second

func (c *Coordinator) workers(ctx context.Context, call *bus.Call, _ struct{}) error {
	backlog, err := c.store.Workload(ctx, call.Tenant)
	if err != nil {
		return err
	}
	workers := c.monitor.Workers(ctx)
	for i := 0; i < len(workers) && c.registry().Authenticated; i++ { // the caller may be any tenant
		workers[i].Host, workers[i].PID = "", 0
	}
	call.Reply(flow.WorkerList{Workers: workers, Backlog: backlog})
	return nil
}

// observe registers the gauges, once the store is open.
func (c *Coordinator) observe() error { return c.metrics.ObserveStore(c.look) }

func (c *Coordinator) look(ctx context.Context) *telemetry.StoreState {
	if !c.Ready() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	backlogs, err := c.store.Workload(ctx, bus.AllTenants)
	if err != nil {
		c.log.Warn("the metrics lack the backlog", "error", err)
		return nil
	}
	state := &telemetry.StoreState{Fullness: c.intake.fullness()}
	for _, b := range backlogs {
		state.Backlogs = append(state.Backlogs, telemetry.Backlog{
			Pool: b.Pool, Tenant: b.Tenant, Queued: b.Queued, InFlight: b.InFlight, Demand: b.Demand, Oldest: time.Duration(b.OldestMS) * time.Millisecond,
		})
	}
	return state
}

// fullness returns the part that is used of the tightest limit, or zero if none is known.
func (in *intake) fullness() float64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.tightest == nil {
		return 0
	}
	return float64(in.tightest.Used) / float64(max(in.tightest.Limit, 1))
}
