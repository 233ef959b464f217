// Package clients_test drives a fleet with other people's NATS clients. The model is a script.
package clients_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The answer has different lengths in bytes, in UTF-16 and in code points, so a client that counts
// offsets in the wrong one goes astray.
const (
	opening = "Grüße 👋 "
	middle  = "from the "
	ending  = "fleet."
	answer  = opening + middle + ending
)

func greet(_ context.Context, call *scripted.Call) {
	call.Write(opening)
	call.Write(middle)
	call.Say(ending)
}

func startFleet(t *testing.T, script func(context.Context, *scripted.Call)) *rig.Fleet {
	t.Helper()
	model := httptest.NewServer(scripted.Handler(script))
	t.Cleanup(model.Close)
	return rig.StartFleet(t, fmt.Sprintf(`
providers:
  script: {base_url: "%s/v1"}
agents:
  main: {model: "script:small", tools: [note]}
`, model.URL))
}

func wantAnswer(t *testing.T, outcome flow.Outcome) {
	t.Helper()
	if outcome.Status != flow.StatusCompleted || outcome.FinalText != answer {
		t.Errorf("the run is %s with %q, want completed with %q", outcome.Status, outcome.FinalText, answer)
	}
}

func wantCode(t *testing.T, result rig.Result, code int) {
	t.Helper()
	if result.Code != code {
		t.Fatalf("exit code %d, want %d", result.Code, code)
	}
}

func wantText(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("no %q in:\n%s", part, output)
		}
	}
}
