package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// ObserveSlots reports a worker's slots, by whether they are busy or free.
func (m *Metrics) ObserveSlots(pool string, slots int, busy func() int) error {
	m.takeovers.record(context.Background(), 0, labels{}) // a rate cannot see the step with which a series begins
	_, err := m.meter.Int64ObservableGauge("flowfleet.slots", metric.WithDescription("This worker's slots"),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			n, inPool := busy(), attribute.String("pool", pool)
			o.Observe(int64(n), metric.WithAttributes(inPool, attribute.String("state", "busy")))
			o.Observe(int64(slots-n), metric.WithAttributes(inPool, attribute.String("state", "free")))
			return nil
		}))
	return err
}

// A Backlog is one tenant's work in one pool.
type Backlog struct {
	Pool, Tenant             string
	Queued, InFlight, Demand int
	Oldest                   time.Duration
}

// A StoreState is what a coordinator sees in the store.
type StoreState struct {
	Backlogs []Backlog
	// Fullness is the part that is used of the store's tightest limit, or zero if it knows of none.
	Fullness float64
}

// ObserveStore reports what look finds, whenever metrics are read. Every coordinator reports the same,
// so these gauges must not be summed across them. If look returns nil they are absent, since a zero
// would tell an autoscaler to stop the workers.
func (m *Metrics) ObserveStore(look func(context.Context) *StoreState) error {
	mk := &maker{meter: m.meter}
	var (
		queued   = mk.gauge("flowfleet.backlog.queued", "", "Runs that wait for a worker")
		inFlight = mk.gauge("flowfleet.backlog.in_flight", "", "Runs that a worker has been given")
		age      = mk.gauge("flowfleet.backlog.age", "s", "The longest that a queued run has waited")
		demand   = mk.gauge("flowfleet.pool.demand", "", "Slots that a pool's queued and running work could fill")
		fullness = mk.gauge("flowfleet.store.utilization", "1", "The part used of the store's tightest limit")
	)
	_, err := m.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		state := look(ctx)
		if state == nil {
			return nil
		}
		byPool := map[string]int{}
		for _, b := range state.Backlogs {
			of := metric.WithAttributes(attribute.String("pool", b.Pool), attribute.String("tenant", b.Tenant))
			o.ObserveFloat64(queued, float64(b.Queued), of)
			o.ObserveFloat64(inFlight, float64(b.InFlight), of)
			o.ObserveFloat64(age, seconds(b.Oldest), of)
			byPool[b.Pool] += b.Demand
		}
		for pool, slots := range byPool {
			o.ObserveFloat64(demand, float64(slots), metric.WithAttributes(attribute.String("pool", pool)))
		}
		if state.Fullness > 0 {
			o.ObserveFloat64(fullness, state.Fullness)
		}
		return nil
	}, queued, inFlight, age, demand, fullness)
	return errors.Join(mk.err, err)
}
