package export

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

type transport int

const (
	unsent transport = iota
	overHTTP
	overGRPC
)

// transportOf says how TRACES or METRICS are sent. The exporters read the other variables.
func transportOf(signal string) (transport, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	switch exporter := os.Getenv("OTEL_" + signal + "_EXPORTER"); {
	case enabled("OTEL_SDK_DISABLED"), exporter == "none", exporter == "" && setting("ENDPOINT") == "":
		return unsent, nil
	case signal == "METRICS" && exporter == "prometheus": // which /metrics serves in any case
		return unsent, nil
	case exporter != "" && exporter != "otlp":
		return unsent, fmt.Errorf("OTEL_%s_EXPORTER must be otlp or none, not %q", signal, exporter)
	}
	switch protocol := setting("PROTOCOL"); protocol {
	case "", "http/protobuf", "http/json":
		return overHTTP, nil
	case "grpc":
		return overGRPC, nil
	default:
		return unsent, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, http/json or grpc, not %q", protocol)
	}
}

// spanExporter returns nil if spans are not to be sent.
func spanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch how, err := transportOf("TRACES"); how {
	case overHTTP:
		return otlptracehttp.New(ctx)
	case overGRPC:
		return otlptracegrpc.New(ctx)
	default:
		return nil, err
	}
}

// metricExporter returns nil if metrics are not to be sent.
func metricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	switch how, err := transportOf("METRICS"); how {
	case overHTTP:
		return otlpmetrichttp.New(ctx)
	case overGRPC:
		return otlpmetricgrpc.New(ctx)
	default:
		return nil, err
	}
}
