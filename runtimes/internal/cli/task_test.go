package cli_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/claudecode"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli/clitest"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

// hello has two counts that make no sense.
const hello = `{"type":"result","stop_reason":"end_turn","result":"Hello.","structured_output":{},"total_cost_usd":-1,` +
	`"usage":{"input_tokens":-4,"cache_read_input_tokens":"many","output_tokens":9}}`

func invoke(t *testing.T, req *runtimes.Request) (*runtimes.Result, clitest.Record) {
	t.Helper()
	rt, record := clitest.Start(t, claudecode.New, clitest.Fake{Stdout: hello})
	result, err := runtimes.Invoke(t.Context(), rt, req)
	if err != nil {
		t.Fatal(err)
	}
	return result, record
}

func TestRefusedBeforeAnythingRuns(t *testing.T) {
	for says, change := range map[string]func(*runtimes.Request){
		`model name "--help"`: func(r *runtimes.Request) { r.Model = "--help" },
		`model name "m -p"`:   func(r *runtimes.Request) { r.Model = "m -p" },
		`model name ""`:       func(r *runtimes.Request) { r.Model = "" },
		"not a think level":   func(r *runtimes.Request) { r.ThinkLevel = "--help" },
		"an image":            func(r *runtimes.Request) { r.Messages[0].Content[0] = runtimes.Image("image/png", []byte{1}) },
		"whether to call one": func(r *runtimes.Request) { r.ToolChoice = runtimes.ToolChoice{} },
		"no input schema":     func(r *runtimes.Request) { r.Tools[0].InputSchema = nil },
		"cannot be used":      func(r *runtimes.Request) { r.Tools[0].InputSchema = []byte(`{"type":"objekt"}`) },
		"choose among tools": func(r *runtimes.Request) {
			r.Tools, r.ToolChoice = append(r.Tools, runtimes.Tool{Name: "other"}), runtimes.ToolChoice{Mode: runtimes.ChooseRequired}
		},
	} {
		t.Run(says, func(t *testing.T) {
			rt, record := clitest.Start(t, claudecode.New, clitest.Fake{Stdout: hello})
			req := clitest.Select(clitest.Schema)
			change(req)
			_, err := runtimes.Invoke(t.Context(), rt, req)
			_ = runtimetest.WantFailure(t, err, runtimes.InvalidRequest, false, says)
			if record.Args() != "" {
				t.Error("the CLI was run")
			}
		})
	}
}

func TestToolChoicesThatLeaveNoChoice(t *testing.T) {
	for mode, want := range map[runtimes.ToolChoiceMode]runtimes.StopReason{
		runtimes.ChooseRequired: runtimes.StopToolCalls, runtimes.ChooseNone: runtimes.StopEnd,
	} {
		req := clitest.Select(`{"type":"object"}`)
		req.ToolChoice = runtimes.ToolChoice{Mode: mode}
		if got, _ := invoke(t, req); got.Stop != want {
			t.Errorf("%s: got %+v", mode, got)
		}
	}
}

func TestWhatWasNotDoneIsWarnedOf(t *testing.T) {
	req := clitest.Ask("Hi.")
	req.MaxOutputTokens = 8
	req.Sampling = runtimes.Sampling{Temperature: new(0.0), TopP: new(1.0), Stop: []string{"."}, Seed: new(int64(0))}
	got, _ := invoke(t, req)
	clitest.WantIn(t, strings.Join(got.Warnings, "\n"), "temperature was not sent", "top_p was not sent", "stop was not sent", "seed was not sent",
		"OUTPUT_TOKEN_LIMIT_NOT_ENFORCED: requested 8, observed 9")
	if got.Usage != (runtimes.Usage{Output: 9}) || got.CostUSD != nil || got.Latency <= 0 {
		t.Errorf("got %+v, want only the figures that make sense", got)
	}
}

func TestPrompt(t *testing.T) {
	req := clitest.Select(`{"type":"object","description":"A shop.","properties":{
		"openings":{"type":"integer","description":"Days\n  a week."},
		"blank":{"description":" "},
		"rows":{"items":{"anyOf":[{"properties":{"note":{"description":"Free text."}}}]}},
		"pair":{"prefixItems":[{"description":"Left out."}]}},
		"$defs":{"Age":{"description":"In years."}}}`)
	req.Tools[0].Description = "Hand it in."
	req.Messages = []runtimes.Message{
		{Role: runtimes.RoleSystem, Content: runtimes.Text("One.")},
		{Role: runtimes.RoleSystem, Content: runtimes.Text("Two.")},
		{Role: runtimes.RoleUser, Content: runtimes.Text("/cost \"\xff")},
		{Role: runtimes.RoleAssistant, Reasoning: "private", Opaque: "signed", ToolCalls: []runtimes.ToolCall{{ID: "c", Name: "n", Args: "{}", Opaque: "signed"}}},
		{Role: runtimes.RoleTool, ToolCallID: "c", IsError: true, Content: runtimes.Text("No.")},
		{Role: runtimes.RoleSystem, Content: runtimes.Text("Three.")},
	}
	_, record := invoke(t, req)
	want := `Write the assistant's next message in the conversation below. Give only its content, with no envelope around it.

Your reply is the input of the tool "submit". Hand it in.

What the fields mean:
- (result): A shop.
- openings: Days a week.
- rows[].note: Free text.
- $defs.Age: In years.

{"messages":[{"role":"user","content":"/cost \"` + "\uFFFD" + `"},` +
		`{"role":"assistant","content":"","tool_calls":[{"id":"c","name":"n","args":"{}"}]},` +
		`{"role":"tool","content":"No.","tool_call_id":"c","is_error":true},{"role":"system","content":"Three."}]}`
	if diff := cmp.Diff(want, record.Stdin()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if got := record.Files(); got != "One.\n\nTwo." {
		t.Errorf("the system text is %q", got)
	}
}
