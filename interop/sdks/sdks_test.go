package sdks_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/profile"
)

// turn has a tool, and ten exchanges with it.
func turn() *runtimes.Request {
	text := strings.Repeat("x", 200)
	req := &runtimes.Request{
		Model: "m1", MaxOutputTokens: 4096,
		Messages: []runtimes.Message{{Role: runtimes.RoleSystem, Content: runtimes.Text(text)}, {Role: runtimes.RoleUser, Content: runtimes.Text(text)}},
		Tools:    []runtimes.Tool{{Name: "echo", Description: "Echo.", InputSchema: []byte(`{"type":"object","properties":{"text":{"type":"string"}}}`)}},
	}
	for i := range 10 {
		id := fmt.Sprint("call", i)
		req.Messages = append(req.Messages,
			runtimes.Message{Role: runtimes.RoleAssistant, ToolCalls: []runtimes.ToolCall{{ID: id, Name: "echo", Args: `{"text":"` + text + `"}`}}},
			runtimes.Message{Role: runtimes.RoleTool, ToolCallID: id, Content: runtimes.Text(text)})
	}
	return req
}

// ours returns the body that we send for a request, and a function that makes the call.
func ours(tb testing.TB, api, url string, req *runtimes.Request) (body []byte, call func() reading) {
	provider, err := profile.New("p", profile.Config{API: api, BaseURL: url + "/v1"}, func(string) string { return "" })
	must(tb, err)
	req.BeforeSend = func(p runtimes.Payload) error { body = p.Body; return nil }
	call = func() reading {
		result, err := runtimes.Invoke(tb.Context(), provider.Runtime, req)
		must(tb, err)
		return reading{result.Model, result.Message.Content.String(), result.Message.ToolCalls, result.Usage}
	}
	call()
	return body, call
}

func TestSDKsAgree(t *testing.T) {
	url := startServer(t)
	req := turn()
	req.ThinkLevel, req.Sampling = "low", runtimes.Sampling{Temperature: new(0.5), Stop: []string{"END"}, Seed: new(int64(1))}
	req.ToolChoice = runtimes.ToolChoice{Mode: runtimes.ChooseRequired}
	req.OutputSchema = []byte(`{"type":"object","properties":{}}`)
	req.Messages[2].Content = runtimes.Text("Let me see.")
	for _, i := range []int{1, 3} { // the user's, and a tool's
		req.Messages[i].Content = append(req.Messages[i].Content, runtimes.Image("image/png", []byte("png")))
	}
	for api, sdk := range sdks {
		t.Run(api, func(t *testing.T) {
			body, ourCall := ours(t, api, url, req)
			rewritten, theirCall := sdk(t, url, body)
			if diff := cmp.Diff(theirCall(), ourCall()); diff != "" {
				t.Errorf("the results differ (-SDK +ours): %s", diff)
			}
			// A field that the SDK's types have no place for would be lost on the way.
			var sent, kept map[string]any
			must(t, json.Unmarshal(body, &sent))
			must(t, json.Unmarshal(rewritten, &kept))
			delete(sent, "stream") // the SDKs add it as they send
			if api == profile.APIAnthropic {
				delete(sent, "temperature") // its SDK has dropped what only older models and other servers take
			}
			if diff := cmp.Diff(sent, kept); diff != "" {
				t.Errorf("the request did not survive the SDK's types (-ours +SDK): %s", diff)
			}
		})
	}
}

// OpenAI's SDK picks the wrong member when it reads this union, so each is given its own type.
func TestSDKsAcceptANamedTool(t *testing.T) {
	url, req := startServer(t), turn()
	req.ToolChoice = runtimes.ToolChoice{Mode: runtimes.ChooseTool, Name: "echo"}
	choice := func(api string) []byte {
		var fields map[string]json.RawMessage
		body, _ := ours(t, api, url, req)
		must(t, json.Unmarshal(body, &fields))
		return fields["tool_choice"]
	}
	chat, _ := roundTrip[openai.ChatCompletionNamedToolChoiceParam](t, choice(profile.APIOpenAIChat))
	response, _ := roundTrip[responses.ToolChoiceFunctionParam](t, choice(profile.APIOpenAIResponses))
	message, _ := roundTrip[anthropic.ToolChoiceToolParam](t, choice(profile.APIAnthropic))
	if chat.Function.Name != "echo" || response.Name != "echo" || message.Name != "echo" {
		t.Errorf("got %+v, %+v and %+v", chat, response, message)
	}
}

// BenchmarkCall reports the client's CPU for one streamed call, kernel and collector included.
func BenchmarkCall(b *testing.B) {
	url := startServer(b)
	for api, sdk := range sdks {
		b.Run(api+"/ours", func(b *testing.B) {
			_, call := ours(b, api, url, turn())
			measure(b, call)
		})
		b.Run(api+"/sdk", func(b *testing.B) {
			body, _ := ours(b, api, url, turn())
			_, call := sdk(b, url, body)
			measure(b, call)
		})
	}
}

func measure(b *testing.B, call func() reading) {
	cpu := func() int64 {
		var used syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
		return used.Utime.Nano() + used.Stime.Nano()
	}
	start := cpu()
	for b.Loop() {
		call()
	}
	b.ReportMetric(float64(cpu()-start)/1e3/float64(b.N), "cpu-µs/op")
}
