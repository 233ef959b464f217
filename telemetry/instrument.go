package telemetry

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// MaxSeries is how many sets of labels a metric keeps apart. Every label's value comes from the
// config or from a fixed list, so only a very large config reaches it.
const MaxSeries = 10_000

// labels are the values of an instrument's keys, in order. An empty one leaves its key out.
type labels [5]string

// An instrument is a counter or a histogram. It builds each set of attributes once, so that a
// measurement allocates nothing.
type instrument[N int64 | float64] struct {
	keys []attribute.Key
	bind func(metric.MeasurementOption) func(context.Context, N)

	mu    sync.RWMutex
	bound map[labels]func(context.Context, N)
}

func (i *instrument[N]) record(ctx context.Context, n N, values labels) {
	i.mu.RLock()
	record := i.bound[values]
	i.mu.RUnlock()
	if record == nil {
		record = i.remember(values)
	}
	record(ctx, n)
}

func (i *instrument[N]) remember(values labels) func(context.Context, N) {
	var attributes []attribute.KeyValue
	for n, key := range i.keys {
		if values[n] != "" {
			attributes = append(attributes, key.String(values[n]))
		}
	}
	record := i.bind(metric.WithAttributes(attributes...))
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.bound == nil || len(i.bound) >= MaxSeries {
		i.bound = map[labels]func(context.Context, N){}
	}
	i.bound[values] = record
	return record
}

// A maker creates instruments, and keeps the errors for the end.
type maker struct {
	meter metric.Meter
	err   error
}

func (m *maker) counter(name, description string, keys ...attribute.Key) *instrument[int64] {
	c, err := m.meter.Int64Counter(name, metric.WithDescription(description))
	m.err = errors.Join(m.err, err)
	return newInstrument(c.Add, keys)
}

func (m *maker) floatCounter(name, description string, keys ...attribute.Key) *instrument[float64] {
	c, err := m.meter.Float64Counter(name, metric.WithDescription(description))
	m.err = errors.Join(m.err, err)
	return newInstrument(c.Add, keys)
}

func (m *maker) histogram(name, unit, description string, bounds []float64, keys ...attribute.Key) *instrument[float64] {
	h, err := m.meter.Float64Histogram(name, metric.WithUnit(unit), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...))
	m.err = errors.Join(m.err, err)
	return newInstrument(h.Record, keys)
}

func (m *maker) gauge(name, unit, description string) metric.Float64ObservableGauge {
	g, err := m.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	m.err = errors.Join(m.err, err)
	return g
}

// newInstrument takes a counter's Add or a histogram's Record. A set of attributes is an Option of both.
func newInstrument[N int64 | float64, Option any](measure func(context.Context, N, ...Option), keys []attribute.Key) *instrument[N] {
	return &instrument[N]{keys: keys, bind: func(set metric.MeasurementOption) func(context.Context, N) {
		options := []Option{set.(Option)}
		return func(ctx context.Context, n N) { measure(ctx, n, options...) }
	}}
}

// geometric returns the bounds of a histogram's buckets.
func geometric(first, factor float64, count int) []float64 {
	bounds := []float64{first}
	for len(bounds) < count {
		bounds = append(bounds, bounds[len(bounds)-1]*factor)
	}
	return bounds
}
