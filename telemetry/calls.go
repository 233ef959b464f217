package telemetry

import (
	"context"
	"math"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
)

// callMetrics are of model calls. Those of the GenAI conventions say how providers behave, and have
// no tenant, which would multiply their buckets. Ours say who spent what.
type callMetrics struct {
	duration, firstChunk, usage, cost          *instrument[float64]
	calls, tokens, unpriced, denials, breaches *instrument[int64]
}

func newCallMetrics(mk *maker) callMetrics {
	genAI := func(more ...attribute.Key) []attribute.Key {
		return append([]attribute.Key{semconv.GenAIOperationNameKey, semconv.GenAIProviderNameKey, semconv.GenAIRequestModelKey}, more...)
	}
	ours := func(more ...attribute.Key) []attribute.Key {
		return append([]attribute.Key{"tenant", "provider", "model"}, more...)
	}
	// The convention's buckets end at 82 seconds, and a model that reasons takes longer.
	upToMinutes := geometric(0.01, 2, 17)
	return callMetrics{
		duration:   mk.histogram("gen_ai.client.operation.duration", "s", "How long model calls took", upToMinutes, genAI(semconv.ErrorTypeKey)...),
		firstChunk: mk.histogram("gen_ai.client.operation.time_to_first_chunk", "s", "How long replies took to begin", upToMinutes, genAI()...),
		usage:      mk.histogram("gen_ai.client.token.usage", "{token}", "Tokens in one call, as reported", geometric(1, 4, 14), genAI(semconv.GenAITokenTypeKey)...),

		calls:    mk.counter("flowfleet.model.calls", "Model calls that ended", ours("outcome")...),
		tokens:   mk.counter("flowfleet.tokens", "Tokens used; the types do not overlap", ours("source", "type")...),
		cost:     mk.floatCounter("flowfleet.cost.usd", "What model calls cost", ours("source")...),
		unpriced: mk.counter("flowfleet.model.unpriced_calls", "Model calls whose cost is not wholly known", ours()...),
		denials:  mk.counter("flowfleet.denials", "Model calls that a contract or a budget kept back", ours("code")...),
		breaches: mk.counter("flowfleet.limit_breaches", "Replies that were longer than the limit sent", ours()...),
	}
}

// A Route says who called which model. It is the model asked for, and not the one a provider names.
type Route struct{ Tenant, Provider, Model string }

// Tokens counts a call's tokens. No part includes another.
type Tokens struct{ Input, Output, CacheRead, CacheCreation int }

// A Call is a model call that has ended.
type Call struct {
	Route
	// ErrorType is empty for a call that completed.
	Outcome, ErrorType string
	// Took and FirstToken are zero if they are not known.
	Took, FirstToken time.Duration
	Tokens           Tokens
	USD              float64
	// Estimated means that the provider reported no usage, Unpriced that USD leaves some of it out,
	// and Breached that it wrote past the output limit.
	Estimated, Unpriced, Breached bool
}

// Called counts a model call.
func (m *Metrics) Called(ctx context.Context, c *Call) {
	const chat = "chat"
	m.calls.record(ctx, 1, labels{c.Tenant, c.Provider, c.Model, c.Outcome})
	if c.Took > 0 {
		m.duration.record(ctx, c.Took.Seconds(), labels{chat, c.Provider, c.Model, c.ErrorType})
	}
	if c.FirstToken > 0 {
		m.firstChunk.record(ctx, c.FirstToken.Seconds(), labels{chat, c.Provider, c.Model})
	}
	if c.Breached {
		m.breaches.record(ctx, 1, labels{c.Tenant, c.Provider, c.Model})
	}
	if c.Unpriced {
		m.unpriced.record(ctx, 1, labels{c.Tenant, c.Provider, c.Model})
	}

	t, source := c.Tokens, "estimated"
	if !c.Estimated {
		source = "reported"
		m.usage.record(ctx, float64(t.Input+t.CacheRead+t.CacheCreation), labels{chat, c.Provider, c.Model, "input"})
		m.usage.record(ctx, float64(t.Output), labels{chat, c.Provider, c.Model, "output"})
	}
	count := func(kind string, tokens int) {
		if tokens > 0 {
			m.tokens.record(ctx, int64(tokens), labels{c.Tenant, c.Provider, c.Model, source, kind})
		}
	}
	count("input", t.Input)
	count("output", t.Output)
	count("cache_read", t.CacheRead)
	count("cache_creation", t.CacheCreation)
	if c.USD > 0 && !math.IsInf(c.USD, 0) { // one absurd figure from a provider would spoil the sum for good
		m.cost.record(ctx, c.USD, labels{c.Tenant, c.Provider, c.Model, source})
	}
}

// Denied counts a model call that was kept back.
func (m *Metrics) Denied(ctx context.Context, r Route, code string) {
	m.denials.record(ctx, 1, labels{r.Tenant, r.Provider, r.Model, code})
}
