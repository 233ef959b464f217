// Package tools_test gives a fleet tools that run in other people's code. The model is a script.
package tools_test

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

// configWith returns a fleet.yaml whose model takes each prompt for a tool's name and arguments,
// and answers with all that it is sent after the call.
func configWith(t *testing.T, agent, rest string) string {
	t.Helper()
	model := httptest.NewServer(scripted.Handler(func(_ context.Context, call *scripted.Call) {
		if len(call.Messages) == 1 {
			name, args, _ := strings.Cut(call.Messages[0].Content, " ")
			call.Use(name, args)
			return
		}
		for _, message := range call.Messages[2:] {
			call.Write(message.Content)
		}
		call.Finish("stop")
	}))
	t.Cleanup(model.Close)
	return fmt.Sprintf(`
providers:
  script: {base_url: "%s/v1", models: {small: {vision: true}}}
agents:
  main: {model: "script:small", %s}
%s`, model.URL, agent, rest)
}

// use has the model make one call, and checks whether it succeeded and what the model was told.
func use(t *testing.T, fleet *rig.Fleet, request flow.Request, success bool, want string) flow.Outcome {
	t.Helper()
	outcome, _ := fleet.Run(request)
	if len(outcome.ToolTimeline) != 1 || outcome.ToolTimeline[0].Success != success || !strings.Contains(outcome.FinalText, want) {
		t.Fatalf("%s: %+v, %v, and the model was told %.500q; want success: %v, and %q",
			request.Input[0].Content, outcome.ToolTimeline, outcome.Error, outcome.FinalText, success, want)
	}
	return outcome
}

func call(format string, args ...any) flow.Request {
	return flow.Request{Input: flow.Prompt(fmt.Sprintf(format, args...))}
}
