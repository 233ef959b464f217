package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Metrics counts what one process does. Each run is counted by one process only, so sums over the
// fleet are right.
type Metrics struct {
	meter                               metric.Meter
	accepted, refused, ended, takeovers metric.Int64Counter
}

// NewMetrics returns metrics that go to provider.
func NewMetrics(provider metric.MeterProvider) (*Metrics, error) {
	m := &Metrics{meter: provider.Meter(scope)}
	var errs error
	counter := func(name, description string) metric.Int64Counter {
		c, err := m.meter.Int64Counter(name, metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return c
	}
	m.accepted = counter("flowfleet.runs.accepted", "Runs stored by this coordinator")
	m.refused = counter("flowfleet.requests.refused", "Calls to the API that were refused")
	m.ended = counter("flowfleet.runs.ended", "Outcomes stored by this process")
	m.takeovers = counter("flowfleet.takeovers", "Runs that this worker took over from a lost one")
	return m, errs
}

// Accepted counts a new run.
func (m *Metrics) Accepted(ctx context.Context, tenant string) {
	m.accepted.Add(ctx, 1, metric.WithAttributes(attribute.String("tenant", tenant)))
}

// Refused counts a refusal. It has no tenant, since a caller can make up any number of those.
func (m *Metrics) Refused(ctx context.Context, code string) {
	m.refused.Add(ctx, 1, metric.WithAttributes(attribute.String("code", code)))
}

// Ended counts an outcome.
func (m *Metrics) Ended(ctx context.Context, tenant, status, reason string) {
	m.ended.Add(ctx, 1, metric.WithAttributes(
		attribute.String("tenant", tenant), attribute.String("status", status), attribute.String("reason", reason)))
}

// TookOver counts a takeover.
func (m *Metrics) TookOver(ctx context.Context) { m.takeovers.Add(ctx, 1) }

// ObserveSlots reports a worker's slots, by whether they are busy or free.
func (m *Metrics) ObserveSlots(pool string, slots int, busy func() int) error {
	_, err := m.meter.Int64ObservableGauge("flowfleet.slots", metric.WithDescription("This worker's slots"),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			n, inPool := busy(), attribute.String("pool", pool)
			o.Observe(int64(n), metric.WithAttributes(inPool, attribute.String("state", "busy")))
			o.Observe(int64(slots-n), metric.WithAttributes(inPool, attribute.String("state", "free")))
			return nil
		}))
	return err
}
