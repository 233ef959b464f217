package openairesponses

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi/apitest"
)

func TestSettings(t *testing.T) {
	req := apitest.Hello()
	req.Tools, req.ToolChoice = []runtimes.Tool{{Name: "f", Description: "F."}}, runtimes.ToolChoice{Mode: runtimes.ChooseTool, Name: "f"}
	req.Sampling = runtimes.Sampling{Temperature: new(0.0), Seed: new(int64(1)), Stop: []string{"END"}}
	req.ThinkLevel, req.OutputSchema = "high", jsontext.Value(`{"type":"object"}`)
	api.Send(t, req, completed(fx)).Want(t, `{
		"store":false, "stream":true, "max_output_tokens":100, "temperature":0, "include":["reasoning.encrypted_content"],
		"tools":[{"type":"function","name":"f","description":"F.","parameters":{"type":"object","properties":{}},"strict":false}],
		"tool_choice":{"type":"function","name":"f"}, "reasoning":{"effort":"high","summary":"auto"},
		"text":{"format":{"type":"json_schema","name":"output","schema":{"type":"object"},"strict":false}}}`, "seed", "stop sequences")

	api.Send(t, &runtimes.Request{Model: "gpt-4.1", ThinkLevel: "off"}, ended).Want(t,
		`{"include":null,"max_output_tokens":null,"text":null,"reasoning":{"effort":"none"}}`)
}

func TestConversation(t *testing.T) {
	long := strings.Repeat("x", 65)
	req := apitest.Hello()
	req.Messages = []runtimes.Message{
		{Role: runtimes.RoleSystem, Content: runtimes.Text("Be brief.")},
		{Role: runtimes.RoleAssistant, ToolCalls: apitest.Calls(long, "f", `{"x`, "b", "f", `{"x":1}`)},
		{Role: runtimes.RoleTool, ToolCallID: long},
		{Role: runtimes.RoleTool, ToolCallID: "b", Content: append(runtimes.Text("see"), runtimes.Image("image/png", []byte("png")))},
	}
	api.Send(t, req, ended).Want(t, `{"input":[
		{"type":"message","role":"system","content":"Be brief."},
		{"type":"function_call","call_id":"call_1_0","name":"f","arguments":"{}"},
		{"type":"function_call","call_id":"b","name":"f","arguments":"{\"x\":1}"},
		{"type":"function_call_output","call_id":"call_1_0","output":""},
		{"type":"function_call_output","call_id":"b","output":[
			{"type":"input_text","text":"see"},{"type":"input_image","image_url":"data:image/png;base64,cG5n","detail":"auto"}]}]}`)
}

func TestReasoningGoesBackOnlyToItsModel(t *testing.T) {
	const unstored = `{"type":"reasoning","id":"rs_2","summary":[]}`
	result, err := api.Read(t, done(0, pondering)+done(1, unstored)+say("a")+completed(pondering+","+unstored+","+message("a")))
	if err != nil {
		t.Fatal(err)
	}
	const answer = `{"type":"message","role":"assistant","content":"a"}`
	for model, want := range map[string]string{"m1": pondering + "," + answer, "m2": answer} {
		api.Send(t, &runtimes.Request{Model: model, Messages: []runtimes.Message{result.Message}}, ended).Want(t, `{"input":[`+want+`]}`)
	}
}
