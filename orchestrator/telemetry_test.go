package orchestrator

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
	"github.com/flowfleet/flowfleet/orchestrator/coordinator"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
	"github.com/flowfleet/flowfleet/telemetry"
)

// An observedFleet masks e-mail addresses, and keeps its telemetry in memory.
type observedFleet struct {
	*fleet
	reader *sdkmetric.ManualReader
	meters *sdkmetric.MeterProvider
	spans  *tracetest.SpanRecorder
}

func newObservedFleet(t *testing.T) *observedFleet {
	f := &observedFleet{fleet: newFleet(t), reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	f.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(f.reader))
	main := flow.AgentDef{Model: runtimes.ModelRef{Provider: "p", Model: "m"}, Tools: []string{"note"}, Guardrails: []flow.Guardrail{{Class: "email"}}}
	f.stopCoordinator()
	c, err := coordinator.New(coordinator.Config{
		Registry: flow.Registry{Agents: map[string]flow.AgentDef{"main": main}}, URL: f.url, Embedded: true, Log: natstest.Log(t), MeterProvider: f.meters,
	})
	check.OK(t, err)
	f.background(c.Run)
	receive(f.fleet, c.Started())
	return f
}

// work has a worker take the requests in turn, and stops it, so that it has counted them.
func (f *observedFleet) work(model runtimes.Runtime, requests ...flow.Request) {
	price := &runtimes.Price{Input: new(1e6), Output: new(2e6)}
	w, err := worker.New(worker.Config{
		URL: f.url, Log: natstest.Log(f.t), Tools: tools.Builtins(), Slots: 3, MeterProvider: f.meters,
		Providers:      map[string]runtimes.Provider{"p": {Runtime: model, Models: map[string]runtimes.ModelFacts{"m": {Price: price}}}},
		TracerProvider: telemetry.WithContent(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(f.spans))),
	})
	check.OK(f.t, err)
	defer f.background(w.Run)()
	for _, req := range requests {
		f.run(req)
	}
}

// series returns the value of each, or a histogram's count, by its name and the values of its labels.
func (f *observedFleet) series() map[string]float64 {
	var collected metricdata.ResourceMetrics
	check.OK(f.t, f.reader.Collect(f.ctx, &collected))
	series := map[string]float64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		note := func(labels attribute.Set, value float64) {
			words := []string{m.Name}
			for _, label := range labels.ToSlice() {
				words = append(words, label.Value.AsString())
			}
			series[strings.Join(words, " ")] = value
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				note(p.Attributes, float64(p.Value))
			}
		case metricdata.Sum[float64]:
			for _, p := range data.DataPoints {
				note(p.Attributes, p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				note(p.Attributes, float64(p.Count))
			}
		}
	}
	return series
}

func TestMetricsCountEachThingOnceUnderLabelsFromTheConfig(t *testing.T) {
	f := newObservedFleet(t)
	call, answer := fake.Call("made-up-tool", "{}"), fake.Say("ask bo@example.com")
	call.Result.Usage = runtimes.Usage{Input: 10, Output: 1}
	answer.Result.Usage, answer.Result.Model = runtimes.Usage{Input: 20, CacheRead: 7, Output: 2}, "made-up-model"
	denied := ask("denied")
	denied.ModelContract = &contract.Policy{
		AllowedModels: []contract.Model{{Provider: "p", ID: "other"}}, AllowedProviders: []string{"p"}, AllowedAuthOrigins: []string{"p"}, MaxOutputTokens: 10,
	}
	f.work(fake.New(call, answer, fake.Fail(runtimes.Failf("made-up-code", "no"))), ask("answered"), ask("failed"), denied)
	_, err := f.Submit(f.ctx, flow.Request{Input: flow.Prompt("refused"), AgentID: "made-up-agent"})
	check.Equal(t, "refused", flow.HasCode(err, flow.CodeUnknownAgent), true)

	check.Equal(t, "series", f.series(), map[string]float64{
		"flowfleet.runs.accepted default":                      3,
		"flowfleet.requests.refused unknown_agent":             1,
		"flowfleet.runs.ended completed completed default":     1,
		"flowfleet.runs.ended failed failed default":           2,
		"flowfleet.run.queue_time default":                     3,
		"flowfleet.run.duration main completed":                1,
		"flowfleet.run.duration main failed":                   2,
		"flowfleet.takeovers":                                  0,
		"flowfleet.tool.calls error default":                   1,
		"flowfleet.guardrail.findings masked output default":   1,
		"flowfleet.denials model-not-allowed m p default":      1,
		"flowfleet.model.calls m completed p default":          2,
		"flowfleet.model.calls m error p default":              1,
		"flowfleet.model.unpriced_calls m p default":           1,
		"flowfleet.tokens m p reported default input":          30,
		"flowfleet.tokens m p reported default cache_read":     7,
		"flowfleet.tokens m p reported default output":         3,
		"flowfleet.cost.usd m p reported default":              36,
		"gen_ai.client.operation.duration chat p m":            2,
		"gen_ai.client.operation.duration _OTHER chat p m":     1,
		"gen_ai.client.operation.time_to_first_chunk chat p m": 1, // the fake streams no tool call
		"gen_ai.client.token.usage chat p m input":             2,
		"gen_ai.client.token.usage chat p m output":            2,
	})
}

func TestCapturedContentIsAsTheGuardrailsLeftIt(t *testing.T) {
	f := newObservedFleet(t)
	earlier, req := ask("an earlier run"), ask("I am al@example.com")
	earlier.Session, req.Session, req.System = "s", "s", "copy cy@example.com"
	f.work(fake.New(fake.Say("an earlier answer"), fake.Call("note", `{"text":"di@example.com"}`), fake.Say("ask bo@example.com")), earlier, req)

	var said string
	for _, span := range f.spans.Ended() {
		var values []string
		for _, a := range span.Attributes() {
			values = append(values, a.Value.String())
		}
		attributes := strings.Join(values, " ")
		check.Equal(t, span.Name()+" holds an address", strings.Contains(attributes, "@example.com"), false)
		if strings.Contains(attributes, "I am") {
			said = attributes
		}
	}
	for _, want := range []string{`"content":"copy [`, `"content":"I am [`, `"name":"note"`, `"type":"tool_call_response"`, `"content":"ask [`} {
		check.Contains(t, said, want)
	}
	check.Equal(t, "the span repeats the session", strings.Contains(said, "earlier"), false)
}
