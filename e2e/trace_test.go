package e2e

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/telemetry"
)

const callerTrace, callerSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"

// spans is an OTLP receiver.
type spans struct {
	mu   sync.Mutex
	byID map[string]span
	raw  []byte
}

type span struct{ name, trace, parent string }

func (s *spans) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var export collector.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err != nil || proto.Unmarshal(body, &export) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raw = append(s.raw, body...)
	for _, resource := range export.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, sp := range scope.Spans {
				s.byID[hex.EncodeToString(sp.SpanId)] = span{sp.Name, hex.EncodeToString(sp.TraceId), hex.EncodeToString(sp.ParentSpanId)}
			}
		}
	}
}

// paths names each span of the caller's trace by its ancestors. One that was never exported is "?".
func (s *spans) paths() (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sp := range s.byID {
		if sp.trace != callerTrace {
			continue
		}
		path := sp.name
		for sp.parent != callerSpan {
			var known bool
			if sp, known = s.byID[sp.parent]; !known {
				path = "? > " + path
				break
			}
			path = sp.name + " > " + path
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return paths
}

func TestOneTraceAcrossAHandoverAndAKill(t *testing.T) {
	t.Parallel()
	received := &spans{byID: map[string]span{}}
	otlp := httptest.NewServer(received)
	t.Cleanup(otlp.Close)
	f := newFleet(t, 0, "OTEL_EXPORTER_OTLP_ENDPOINT="+otlp.URL)
	live, err := f.nc.SubscribeSync("fleet.*.default.a")
	check.OK(t, err)

	leaving, handedOver, lost := f.addWorker(), f.world.hold("a/tool0"), f.world.hold("a/model1")
	req := request("a charge", "")
	req.System = "a private prompt"
	handle, err := f.Submit(telemetry.Continue(f.ctx, "00-"+callerTrace+"-"+callerSpan+"-01", ""), req)
	check.OK(t, err)
	handedOver.await()
	leaving.signal(syscall.SIGTERM)
	leaving.awaitLog("stopping")
	handedOver.release()
	leaving.wait()

	victim := f.addWorker()
	lost.await()
	last := f.addWorker()
	victim.kill()
	check.Equal(t, "attempts", f.await(handle, flow.StatusCompleted).Attempts, 3)
	for _, p := range []*process{last, f.coordinator} { // each sends its spans as it stops
		p.signal(syscall.SIGTERM)
		p.wait()
	}

	const agent = "submit > invoke_agent main"
	check.Equal(t, "spans", received.paths(), []string{
		"submit", agent, agent, agent + " > chat m1", agent + " > chat m1", agent + " > execute_tool charge",
	})
	check.Equal(t, "a span holds the prompt", strings.Contains(string(received.raw), req.System), false)
	for outcome := false; !outcome; {
		msg, err := live.NextMsgWithContext(f.ctx)
		check.OK(t, err)
		check.Contains(t, msg.Header.Get("traceparent"), callerTrace)
		outcome = msg.Subject == "fleet.outcomes.default.a"
	}
}
