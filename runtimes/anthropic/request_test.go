package anthropic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi/apitest"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

var uncached = apitest.Of(func(cfg Config) (*Runtime, error) {
	cfg.NoPromptCache = true
	return New(cfg)
})

func TestAForeignConversationIsMadeValid(t *testing.T) {
	req := apitest.Hello()
	req.Messages = []runtimes.Message{
		{Role: runtimes.RoleSystem, Content: runtimes.Text("One.")},
		{Role: runtimes.RoleAssistant, Content: runtimes.Text(" \n"), Reasoning: "hm", Opaque: `[{"block":{"type":"reasoning"}}]`, Origin: "elsewhere",
			ToolCalls: apitest.Calls("functions.f:0", "f", `{"x`, "a", "f", `{"x":1}`)},
		{Role: runtimes.RoleTool, ToolCallID: "functions.f:0", IsError: true},
		apitest.User("wait"),
		{Role: runtimes.RoleTool, ToolCallID: "a", Content: runtimes.Content{runtimes.Image("image/png", []byte("png"))}},
		{Role: runtimes.RoleAssistant},
		{Role: runtimes.RoleSystem, Content: runtimes.Text("Two.")},
		{Role: runtimes.RoleAssistant, ToolCalls: apitest.Calls("a", "f", "{}")},
		{Role: runtimes.RoleTool, ToolCallID: "a", Content: runtimes.Text("ok")},
		{Role: runtimes.RoleAssistant, Content: runtimes.Text("Done.")},
	}
	api.Send(t, req, ended).Want(t, `{
		"system": [{"type":"text","text":"One.\n\nTwo.","cache_control":{"type":"ephemeral"}}],
		"messages": [
			{"role":"user","content":[{"type":"text","text":"Begin."}]},
			{"role":"assistant","content":[
				{"type":"tool_use","id":"call_1_0","name":"f","input":{}},
				{"type":"tool_use","id":"a","name":"f","input":{"x":1}}]},
			{"role":"user","content":[
				{"type":"tool_result","tool_use_id":"call_1_0","is_error":true},
				{"type":"tool_result","tool_use_id":"a","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}}]},
				{"type":"text","text":"wait"}]},
			{"role":"assistant","content":[{"type":"tool_use","id":"call_7_0","name":"f","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"call_7_0","content":[{"type":"text","text":"ok"}]}]},
			{"role":"assistant","content":[{"type":"text","text":"Done."}]},
			{"role":"user","content":[{"type":"text","text":"Continue.","cache_control":{"type":"ephemeral"}}]}]}`)
	if req.Messages[1].ToolCalls[0].ID != "functions.f:0" || req.Messages[8].ToolCallID != "a" {
		t.Error("the request was changed")
	}
}

func TestThinkingGoesBackInPlaceToItsModel(t *testing.T) {
	result, err := api.Read(t, start+think("", "s1")+say("é")+open(1, `"type":"redacted_thinking","data":"d"`)+think("unsigned", "")+
		say("b")+use(2, "a", "f", "{}")+think("led nowhere", "s2")+used)
	if err != nil {
		t.Fatal(err)
	}
	const call = `{"type":"tool_use","id":"a","name":"f","input":{}}`
	for model, blocks := range map[string]string{
		"m1": `{"type":"thinking","thinking":"","signature":"s1"},{"type":"text","text":"é"},{"type":"redacted_thinking","data":"d"},{"type":"text","text":"b"},` + call,
		"m2": `{"type":"text","text":"éb"},` + call,
	} {
		req := &runtimes.Request{Model: model, Messages: []runtimes.Message{apitest.User("q"), result.Message, {Role: runtimes.RoleTool, ToolCallID: "a"}}}
		uncached.Send(t, req, ended).Want(t, `{"messages":[{"role":"user","content":[{"type":"text","text":"q"}]},{"role":"assistant","content":[`+
			blocks+`]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}]}`)
	}
}

const old, middle, recent = "claude-haiku-4-5", "claude-opus-4-6", "claude-opus-5"

func TestGenerations(t *testing.T) {
	for want, models := range map[generation][]string{
		notClaude: {"qwen3"},
		budgeted:  {old, "claude-3-7-sonnet-latest", "claude-sonnet-4-20250514", "claude-opus-4-1@20250805", "us.anthropic.claude-opus-4-5-20251101-v1:0"},
		adaptive:  {middle, "anthropic/claude-sonnet-4.6"},
		unsampled: {recent, "claude-opus-4-7", "claude-opus-4-10", "claude-sonnet-5-5"},
	} {
		for _, model := range models {
			if got := generationOf(model); got != want {
				t.Errorf("%s is of generation %d, want %d", model, got, want)
			}
		}
	}
}

func TestThinkingAndSampling(t *testing.T) {
	request := func(model, level string, limit int) *runtimes.Request {
		req := apitest.Hello()
		req.Model, req.ThinkLevel, req.MaxOutputTokens = model, level, limit
		req.Sampling = runtimes.Sampling{Temperature: new(0.0), TopP: new(0.5), Stop: []string{"END"}}
		return req
	}
	api.Send(t, request("qwen3", "", 0), ended).Want(t, `{"max_tokens":16384,"thinking":null,"temperature":0,"top_p":0.5,"stop_sequences":["END"]}`)
	api.Send(t, request(old, "off", 9), ended).Want(t, `{"max_tokens":9,"thinking":{"type":"disabled"},"temperature":0,"top_p":null}`, "top_p")
	api.Send(t, request(old, "low", 0), ended).Want(t, `{"max_tokens":18432,"thinking":{"type":"enabled","budget_tokens":2048},"temperature":null}`, "with thinking")
	api.Send(t, request(middle, "high", 9), ended).Want(t, `{"max_tokens":9,"thinking":{"type":"adaptive"},"output_config":{"effort":"high"}}`, "with thinking")
	seeded := request(recent, "", 9)
	seeded.Sampling.Seed = new(int64(1))
	api.Send(t, seeded, ended).Want(t, `{"temperature":null,"top_p":null,"seed":null}`, "seed", "takes neither")

	forced := request(old, "low", 0)
	forced.Tools, forced.ToolChoice.Mode = []runtimes.Tool{{Name: "f"}}, runtimes.ChooseRequired
	for says, req := range map[string]*runtimes.Request{
		"leaves none": request(old, "low", 2048), "from low to max": request(recent, "ultra", 0), "not a thinking level": request(old, "deep", 0), "forced": forced,
	} {
		_, err := api.Call(t, req, strings.NewReader(ended))
		runtimetest.WantFailure(t, err, runtimes.InvalidRequest, false, says)
	}
	forced.ThinkLevel, forced.Sampling = "", runtimes.Sampling{}
	api.Send(t, forced, use(0, "a", "f", "")+used).Want(t, `{"tool_choice":{"type":"any"},
		"tools":[{"name":"f","input_schema":{"type":"object","properties":{}},"cache_control":{"type":"ephemeral"}}]}`)
}

func TestTheDefaultLimitKeepsToTheModelsCap(t *testing.T) {
	req := apitest.Hello()
	req.MaxOutputTokens = 0
	for _, tt := range []struct {
		model, level string
		want         int
	}{
		{"claude-3-haiku-20240307", "", 4096},
		{"claude-3-5-haiku-latest", "", 8192},
		{"claude-opus-4-1", "xhigh", 32000},
		{"claude-opus-4-20250514", "xhigh", 32000},
		{"claude-opus-4-5", "max", 49152},
	} {
		req.Model, req.ThinkLevel = tt.model, tt.level
		api.Send(t, req, ended).Want(t, fmt.Sprintf(`{"max_tokens":%d}`, tt.want))
	}
	req.Model, req.ThinkLevel = old, "ultra"
	_, err := api.Call(t, req, strings.NewReader(ended))
	runtimetest.WantFailure(t, err, runtimes.InvalidRequest, false, "at most 64000")
}

func TestThinkingDoesNotStartInTheMiddleOfATurn(t *testing.T) {
	req := &runtimes.Request{Model: old, ThinkLevel: "low", Messages: []runtimes.Message{apitest.User("q")}}
	own, err := api.Call(t, req, strings.NewReader(start+think("hm", "s")+use(1, "a", "f", "{}")+used))
	if err != nil {
		t.Fatal(err)
	}
	send := func(messages ...runtimes.Message) apitest.Sent {
		req.Messages = messages
		return api.Send(t, req, ended)
	}
	const enabled = `{"thinking":{"type":"enabled","budget_tokens":2048}}`
	user, result := apitest.User("q"), runtimes.Message{Role: runtimes.RoleTool, ToolCallID: "a"}
	bare := runtimes.Message{Role: runtimes.RoleAssistant, ToolCalls: apitest.Calls("a", "f", "{}")}
	answer := runtimes.Message{Role: runtimes.RoleAssistant, Content: runtimes.Text("Done.")}

	send(user, bare, result).Want(t, `{"thinking":null}`, "next user turn")
	send(user, bare, result, answer, user).Want(t, enabled)
	send(user, own.Message, result, bare, result).Want(t, enabled)
}

func TestASchemaIsAdaptedAndStillEnforced(t *testing.T) {
	req := apitest.Hello()
	req.OutputSchema = jsontext.Value(`{"type":"object","properties":{
		"minimum":{"type":"integer","minimum":1,"description":"N."},"a":{"oneOf":[{"type":"object"},true]}}}`)
	api.Send(t, req, say(`{"minimum":1}`)+ended).Want(t, `{"output_config":{"format":{"type":"json_schema","schema":{"type":"object","properties":{
		"minimum":{"type":"integer","description":"N.\nMust also fit {\"minimum\":1}"},
		"a":{"anyOf":[{"type":"object","additionalProperties":false},true]}},"additionalProperties":false}}}}`)
	_, err := api.Call(t, req, strings.NewReader(say(`{"minimum":0}`)+ended))
	runtimetest.WantFailure(t, err, runtimes.RuntimeFailure, true, "does not fit")
}
