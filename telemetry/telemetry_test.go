package telemetry

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/flowfleet/flowfleet/internal/check"
)

func TestSpansTakeOnlyShortValidText(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	tracer := NewTracer(WithContent(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))))
	for _, text := range []string{"\xff", "a" + strings.Repeat("é", 1<<16)} {
		_, span := tracer.Submit(t.Context(), text, text)
		span.Replied(text, text, 1, 1)
		span.Said(func() (c Content) {
			for range 20 {
				c.Output = append(c.Output, Message{Role: "assistant", Parts: []Part{Text(text), ToolCall(text, text, text), ToolResult(text, text)}})
			}
			c.Output = append(c.Output, Message{Role: "assistant", Parts: []Part{Text("the answer")}})
			return c
		})
		span.End(text)
	}
	for _, span := range recorder.Ended() {
		var output []Message
		for _, a := range span.Attributes() {
			if value := a.Value.String(); !utf8.ValidString(value) || len(value) > maxListBytes+100 {
				t.Errorf("%s has %d bytes, starting %.20q", a.Key, len(value), value)
			} else if a.Key == "gen_ai.output.messages" {
				check.OK(t, json.Unmarshal([]byte(value), &output))
			}
		}
		check.Equal(t, "the last text", output[len(output)-1].Parts[0].Content, "the answer")
	}
}

// BenchmarkRun measures all that is counted of a run with one model call.
func BenchmarkRun(b *testing.B) {
	m, err := NewMetrics(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())))
	check.OK(b, err)
	call := Call{Route: Route{"t", "p", "m"}, Outcome: "completed", Took: time.Second, FirstToken: time.Second, Tokens: Tokens{Input: 9, Output: 9}, USD: 1}
	b.ReportAllocs()
	for b.Loop() {
		m.Accepted(b.Context(), "t")
		m.Began(b.Context(), "default", time.Second)
		m.Called(b.Context(), &call)
		m.Ended(b.Context(), Outcome{"t", "main", "completed", "completed", time.Second})
	}
}
