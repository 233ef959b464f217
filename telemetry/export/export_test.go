package export

import (
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/telemetry"
)

// setOnly replaces the machine's own OTEL_ variables.
func setOnly(t *testing.T, variables string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func TestTheVariablesChooseWhatIsSent(t *testing.T) {
	for variables, want := range map[string][2]transport{
		"":                                 {unsent, unsent},
		"EXPORTER_OTLP_ENDPOINT=x":         {overHTTP, overHTTP},
		"EXPORTER_OTLP_METRICS_ENDPOINT=x": {unsent, overHTTP},
		"TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc":     {overGRPC, unsent},
		"EXPORTER_OTLP_ENDPOINT=x METRICS_EXPORTER=prometheus": {overHTTP, unsent},
		"EXPORTER_OTLP_ENDPOINT=x SDK_DISABLED=true":           {unsent, unsent},
	} {
		setOnly(t, variables)
		for i, signal := range []string{"TRACES", "METRICS"} {
			got, err := transportOf(signal)
			check.OK(t, err)
			check.Equal(t, signal+" with "+variables, got, want[i])
		}
	}
	setOnly(t, "METRICS_EXPORTER=statsd")
	_, err := transportOf("METRICS")
	check.Contains(t, err.Error(), "OTEL_METRICS_EXPORTER")
}

// The exporters would wait for an hour, so the test ends only if nothing waits for them.
func TestASilentCollectorHoldsUpNeitherSpansNorClose(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		setOnly(t, "EXPORTER_OTLP_TIMEOUT=3600000 BSP_EXPORT_TIMEOUT=3600000 METRIC_EXPORT_TIMEOUT=3600000 METRIC_EXPORT_INTERVAL=1 "+
			"EXPORTER_OTLP_ENDPOINT=http://"+silent.Addr().String()+" EXPORTER_OTLP_PROTOCOL="+protocol)
		var logged strings.Builder
		p, err := Start(t.Context(), "test", slog.New(slog.NewTextHandler(&logged, nil)))
		check.OK(t, err)
		for range 3000 { // more than the queue holds
			_, span := telemetry.NewTracer(p.Traces).Submit(t.Context(), "t", "r")
			span.End("")
		}
		p.Close()
		check.Equal(t, "complaints", strings.Count(logged.String(), "\n"), 1)
	}
}
