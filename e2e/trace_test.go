package e2e

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	metricspb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	tracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/telemetry"
)

const (
	killedTrace, handedTrace = "0af7651916cd43dd8448eb211c80319c", "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpan               = "b7ad6b7169203331"
	privatePrompt            = "a private prompt"
)

// A collector receives OTLP.
type collector struct {
	mu    sync.Mutex
	spans map[string]span
	// counters holds the latest sum of each, by process.
	counters map[string]map[string]int64
	raw      []byte
}

type span struct {
	name, trace, parent string
	failed              bool
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, body...)
	receive := map[string]func([]byte) error{"/v1/traces": c.receiveSpans, "/v1/metrics": c.receiveMetrics}[r.URL.Path]
	if err != nil || receive == nil || receive(body) != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
}

func (c *collector) receiveSpans(body []byte) error {
	var export tracepb.ExportTraceServiceRequest
	err := proto.Unmarshal(body, &export)
	for _, resource := range export.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans[hex.EncodeToString(s.SpanId)] = span{s.Name, hex.EncodeToString(s.TraceId), hex.EncodeToString(s.ParentSpanId), s.Status.GetCode() != 0}
			}
		}
	}
	return err
}

func (c *collector) receiveMetrics(body []byte) error {
	var export metricspb.ExportMetricsServiceRequest
	err := proto.Unmarshal(body, &export)
	for _, resource := range export.ResourceMetrics {
		sums := map[string]int64{}
		for _, scope := range resource.ScopeMetrics {
			for _, m := range scope.Metrics {
				for _, point := range m.GetSum().GetDataPoints() {
					sums[m.Name] += point.GetAsInt()
				}
			}
		}
		c.counters[resource.Resource.String()] = sums
	}
	return err
}

func (c *collector) total(counter string) (sum int64) {
	for _, sums := range c.counters {
		sum += sums[counter]
	}
	return sum
}

// paths names each span of a trace by its ancestors. One that was never exported is "?".
func (c *collector) paths(trace string) (paths []string) {
	for _, s := range c.spans {
		if s.trace != trace {
			continue
		}
		path := s.name
		if s.failed {
			path += " (failed)"
		}
		for s.parent != callerSpan {
			var known bool
			if s, known = c.spans[s.parent]; !known {
				path = "? > " + path
				break
			}
			path = s.name + " > " + path
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths
}

// addLead adds the agent lead, which passes its prompt to main.
func (f *fleet) addLead() {
	model := httptest.NewServer(scripted.Handler(func(_ context.Context, call *scripted.Call) {
		if prompt, results := call.Turn(); len(results) == 0 {
			call.Use("subagent", fmt.Sprintf(`{"agent":"main","task":%q}`, prompt))
		} else {
			call.Say(results[0])
		}
	}))
	f.t.Cleanup(model.Close)
	config, err := os.ReadFile(filepath.Join(f.dir, "fleet.yaml"))
	check.OK(f.t, err)
	writeFile(f.t, f.dir, "fleet.yaml", strings.Replace(string(config), "\nagents:\n",
		"\n  boss: {base_url: "+model.URL+"/v1}\nagents:\n  lead: {model: \"boss:m2\", subagents: [main]}\n", 1))
	f.coordinator.kill()
	f.restartCoordinator()
}

func (f *fleet) submitToLead(trace, prompt string) *client.FlowHandle {
	req := request(prompt, "")
	req.AgentID, req.System = "lead", privatePrompt
	handle, err := f.Submit(telemetry.Continue(f.ctx, "00-"+trace+"-"+callerSpan+"-01", ""), req)
	check.OK(f.t, err)
	return handle
}

func TestOneTreeAcrossASubagentAKillAndAHandover(t *testing.T) {
	t.Parallel()
	got := &collector{spans: map[string]span{}, counters: map[string]map[string]int64{}}
	otlp := httptest.NewServer(got)
	t.Cleanup(otlp.Close)
	// Each process exports only as it stops, so the one that is killed loses everything.
	f := newFleet(t, 0, "OTEL_EXPORTER_OTLP_ENDPOINT="+otlp.URL, "OTEL_BSP_SCHEDULE_DELAY=3600000", "OTEL_METRIC_EXPORT_INTERVAL=3600000")
	f.addLead()
	live, err := f.nc.SubscribeSync("fleet.*.default.a")
	check.OK(t, err)

	victim, lost := f.addWorker("--slots", "1"), f.world.hold("a/model0") // with one slot, lead has parked by then
	handle := f.submitToLead(killedTrace, "a")
	lost.await()
	leaving := f.addWorker("--slots", "1")
	victim.kill()
	f.await(handle, flow.StatusCompleted)

	handedOver := f.world.hold("b/tool0")
	handle = f.submitToLead(handedTrace, "b charge")
	handedOver.await()
	leaving.signal(syscall.SIGTERM)
	leaving.awaitLog("stopping")
	handedOver.release()
	leaving.wait()
	last := f.addWorker()
	f.await(handle, flow.StatusCompleted)
	for _, p := range []*process{last, f.coordinator} {
		p.signal(syscall.SIGTERM)
		p.wait()
	}

	got.mu.Lock()
	defer got.mu.Unlock()
	const lead, resumed = "submit > invoke_agent lead", "submit > invoke_agent main"
	check.Equal(t, "the spans after a kill", got.paths(killedTrace), []string{"submit", lead, lead + " > chat m2", resumed, resumed + " > chat m1"})
	const tool = lead + " > execute_tool subagent"
	const child = tool + " > invoke_agent main"
	check.Equal(t, "the spans across a handover", got.paths(handedTrace), []string{
		"submit", lead, lead, lead + " > chat m2", lead + " > chat m2",
		tool, child, child, child + " > chat m1", child + " > chat m1", child + " > execute_tool charge", tool + " > receive default",
		"submit > receive default",
	})
	check.Equal(t, "the export holds the prompt", strings.Contains(string(got.raw), privatePrompt), false)
	check.Equal(t, "outcomes, takeovers and runs accepted by those that were not killed",
		[]int64{got.total("flowfleet.runs.ended"), got.total("flowfleet.takeovers"), got.total("flowfleet.runs.accepted")}, []int64{4, 1, 3})
	for outcome := false; !outcome; {
		msg, err := live.NextMsgWithContext(f.ctx)
		check.OK(t, err)
		check.Contains(t, msg.Header.Get("traceparent"), killedTrace)
		outcome = msg.Subject == "fleet.outcomes.default.a"
	}
}
