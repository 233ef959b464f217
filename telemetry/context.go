// Package telemetry names the fleet's spans, metrics and log keys, once. It needs only the
// OpenTelemetry API; package export sets up the SDK. No prompt or output is recorded, except
// under [WithContent].
package telemetry

import (
	"context"
	"crypto/rand"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The keys of log records.
const (
	LogRunID   = "run_id"
	LogTenant  = "tenant"
	LogWorker  = "worker"
	LogTraceID = "trace_id"
)

// Continue returns a context in the trace that W3C headers describe. Invalid ones are ignored, as
// that standard asks.
func Continue(ctx context.Context, traceparent, tracestate string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent, "tracestate": tracestate})
}

// Headers returns the W3C headers for the context's span, or empty ones if it has none.
func Headers(ctx context.Context) (traceparent, tracestate string) {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier["traceparent"], carrier["tracestate"]
}

// TraceID returns the id of the context's trace.
func TraceID(ctx context.Context) string { return trace.SpanContextFromContext(ctx).TraceID().String() }

// ensureTrace starts a trace if neither the caller nor a tracer has, so that a run always has one.
// It is marked as sampled because a worker may export spans though this process does not.
func ensureTrace(ctx context.Context) context.Context {
	if trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	cfg := trace.SpanContextConfig{TraceFlags: trace.FlagsSampled}
	rand.Read(cfg.TraceID[:])
	rand.Read(cfg.SpanID[:])
	return trace.ContextWithSpanContext(ctx, trace.NewSpanContext(cfg))
}
