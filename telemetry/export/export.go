// Package export sets up the OpenTelemetry SDK from the standard OTEL_* variables.
package export

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/time/rate"

	"github.com/flowfleet/flowfleet/telemetry"
)

const (
	// spanDelay is how long an ended span waits for others, and so how much a killed process loses.
	spanDelay = 500 * time.Millisecond
	// flushTimeout is all that a collector that is down adds to a shutdown.
	flushTimeout = 2 * time.Second
)

// Providers are where a process sends its telemetry.
type Providers struct {
	Traces  trace.TracerProvider
	Metrics metric.MeterProvider
	// Scrape serves the metrics to Prometheus.
	Scrape http.Handler

	shutdowns []func(context.Context) error
}

// Start sets telemetry up. Nothing is sent anywhere unless an OTLP endpoint or exporter is named. What
// is sent goes from the background, and is dropped if the collector cannot keep up.
func Start(ctx context.Context, service string, log *slog.Logger) (*Providers, error) {
	complain := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { complain.Do(func() { log.Warn("telemetry", "error", err) }) }))

	// Without an id of its own, each process would overwrite the others' series.
	host, _ := os.Hostname()
	res, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(semconv.ServiceName(service), semconv.ServiceInstanceID(fmt.Sprint(host, "-", os.Getpid()))), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	spans, err := spanExporter(ctx)
	if err != nil {
		return nil, err
	}
	p := &Providers{Traces: noop.NewTracerProvider()}
	if err := p.startMetrics(ctx, res, spans != nil); err != nil {
		return nil, err
	}
	if spans != nil {
		p.startTraces(res, spans)
	}
	return p, nil
}

func (p *Providers) startTraces(res *resource.Resource, exporter sdktrace.SpanExporter) {
	var batching []sdktrace.BatchSpanProcessorOption
	if os.Getenv("OTEL_BSP_SCHEDULE_DELAY") == "" {
		batching = append(batching, sdktrace.WithBatchTimeout(spanDelay))
	}
	traces := sdktrace.NewTracerProvider(sdktrace.WithResource(res), sdktrace.WithBatcher(exporter, batching...))
	p.Traces, p.shutdowns = traces, append(p.shutdowns, traces.Shutdown)
	if enabled("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") {
		p.Traces = telemetry.WithContent(traces)
	}
}

func (p *Providers) startMetrics(ctx context.Context, res *resource.Resource, traced bool) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return err
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(res), sdkmetric.WithReader(scraped), sdkmetric.WithCardinalityLimit(telemetry.MaxSeries)}
	if !traced { // an exemplar would point to a trace that no one has
		options = append(options, sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter))
	}
	pushed, err := metricExporter(ctx)
	if err != nil {
		return err
	}
	if pushed != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(pushed)))
	}
	metrics := sdkmetric.NewMeterProvider(options...)
	p.Metrics, p.Scrape, p.shutdowns = metrics, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), append(p.shutdowns, metrics.Shutdown)
	return nil
}

// Close sends what remains, and does not wait long for a collector that is down.
func (p *Providers) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var flushing sync.WaitGroup
	for _, shutdown := range p.shutdowns {
		flushing.Go(func() {
			if err := shutdown(ctx); err != nil {
				otel.Handle(err)
			}
		})
	}
	flushing.Wait()
}

func enabled(variable string) bool { return strings.EqualFold(os.Getenv(variable), "true") }
