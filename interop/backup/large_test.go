package backup_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func TestALargeInputAndAnswerStayWhole(t *testing.T) {
	const line = "a \"quoted\" café, and then some plain words\n"
	input, answer := strings.Repeat(line, 32<<20/len(line)+1), strings.Repeat(line, 4<<20/len(line))
	server := httptest.NewServer(scripted.Handler(func(_ context.Context, call *scripted.Call) {
		if prompt, _ := call.Turn(); prompt != input {
			t.Errorf("the model got %d bytes that are not the %d of the input", len(prompt), len(input))
		}
		for piece := range slices.Chunk([]byte(answer), 10_000*len(line)) {
			call.Write(string(piece))
		}
		call.Finish("stop")
	}))
	t.Cleanup(server.Close)
	fleet := rig.StartFleet(t, fmt.Sprintf(`
providers:
  p: {base_url: "%s/v1", models: {m: {context_window: 100000000}}}
agents:
  main: {model: "p:m"}
`, server.URL))

	run := rig.Command{
		Path: "/bin/sh", Env: []string{"NATS_URL=" + fleet.URL},
		Args: []string{"-c", `"$0" run --json --run-id large < "$1"`, rig.Path(t, "bin/fleet"), rig.WriteFile(t, "input", input)},
	}
	for range 2 { // the second is a repeat
		outcome := rig.Decode[flow.Outcome](t, run.Run(t).Stdout)
		if outcome.Status != flow.StatusCompleted || outcome.FinalText != answer {
			t.Fatalf("the run is %s with %d of %d bytes: %v", outcome.Status, len(outcome.FinalText), len(answer), outcome.Error)
		}
	}
}
