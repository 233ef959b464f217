package anthropic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi/apitest"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

var api = apitest.Of(New)

func frame(kind, fields string) string {
	return "event: " + kind + "\n" + apitest.Event(`{"type":"`+kind+`"`+fields+`}`)
}

func begin(usage string) string {
	return frame("message_start", `,"message":{"model":"m1-x","content":[],"stop_reason":null,"usage":{`+usage+`}}`)
}

func open(index int, fields string) string {
	return frame("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":{%s}`, index, fields))
}

func delta(index int, field, text string) string {
	return frame("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":{%q:%s}`, index, field, apitest.Quote(text)))
}

func say(text string) string {
	return open(0, `"type":"text","text":""`) + delta(0, "text", text) + shut
}

func think(text, signature string) string {
	return open(0, `"type":"thinking","thinking":""`) + delta(0, "thinking", text) + delta(0, "signature", signature) + shut
}

func use(index int, id, name, args string) string {
	return open(index, fmt.Sprintf(`"type":"tool_use","id":%q,"name":%q,"input":{}`, id, name)) + delta(index, "partial_json", args)
}

func end(reason, usage string) string {
	return frame("message_delta", `,"delta":{"stop_reason":"`+reason+`"},"usage":{`+usage+`}`) + frame("message_stop", "")
}

func failure(kind, message string) string {
	return frame("error", `,"error":{"type":"`+kind+`","message":"`+message+`"}`)
}

var (
	start, shut = begin(""), frame("content_block_stop", `,"index":0`)
	ended, used = end("end_turn", ""), end("tool_use", "")
)

var replies = map[string]apitest.Reply{
	"text":            {Body: start + say("a") + frame("ping", "") + say("b") + ended, Text: "ab"},
	"nothing to say":  {Body: start + ended},
	"thinking":        {Body: start + think("hm", "s") + say("a") + ended, Text: "a", Reasoning: "hm"},
	"new event":       {Body: start + frame("novelty", `,"x":[]`) + say("a") + end("stop_sequence", ""), Text: "a"},
	"no event names":  {Body: strings.ReplaceAll(start+say("a")+ended, "event:", ":"), Text: "a"},
	"limit":           {Body: start + say("a") + use(1, "a", "f", `{"x`) + end("max_tokens", ""), Text: "a", Stop: runtimes.StopLength},
	"window":          {Body: start + end("model_context_window_exceeded", ""), Stop: runtimes.StopLength},
	"refusal":         {Body: start + use(0, "a", "f", "{}") + end("refusal", ""), Stop: runtimes.StopRefusal},
	"no arguments":    {Body: start + use(0, "a", "f", "") + used, Calls: apitest.Calls("a", "f", "{}")},
	"one index":       {Body: start + use(0, "a", "f", `{"x":1}`) + use(0, "", "g", "{}") + ended, Calls: apitest.Calls("a", "f", `{"x":1}`, "call_1_1", "g", "{}")},
	"input at once":   {Body: start + open(0, `"type":"tool_use","id":"a","name":"f","input":{"x":1}`) + used, Calls: apitest.Calls("a", "f", `{"x":1}`)},
	"a server's tool": {Body: start + open(1, `"type":"server_tool_use","id":"s","name":"web"`) + delta(1, "partial_json", "{}") + say("a") + ended, Text: "a"},
	"interleaved calls": {
		Body:  start + use(0, "a", "f", `{"x"`) + use(1, "b", "g", `{}`) + delta(0, "partial_json", ":1}") + used,
		Calls: apitest.Calls("a", "f", `{"x":1}`, "b", "g", "{}"),
	},
	"plain JSON": {
		Body: `{"content":[{"type":"text","text":"a"},{"type":"tool_use","id":"a","name":"f","input":{"x":1}}],"stop_reason":"tool_use"}`,
		Text: "a", Calls: apitest.Calls("a", "f", `{"x":1}`),
	},
}

var faults = map[string]apitest.Fault{
	"overloaded":  {Body: start + say("a") + failure("overloaded_error", "Overloaded"), Code: runtimes.ProviderUnavailable, Retryable: true, Says: "Overloaded"},
	"rate limit":  {Body: start + failure("rate_limit_error", "Slow"), Code: runtimes.RateLimited, Retryable: true},
	"no credit":   {Body: failure("invalid_request_error", "Your credit balance is too low"), Code: runtimes.RateLimited},
	"bad request": {Body: failure("invalid_request_error", "No"), Code: runtimes.InvalidRequest},
	"forbidden":   {Body: failure("permission_error", "No"), Code: runtimes.AuthenticationFailed},
	"no call":     {Body: start + say("Let me look.") + used, Code: runtimes.RuntimeFailure, Retryable: true, Says: "holds none"},
	"paused":      {Body: start + say("a") + end("pause_turn", ""), Code: runtimes.RuntimeFailure, Says: "pause_turn"},
	"no reason":   {Body: start + say("a") + frame("message_stop", ""), Code: runtimes.RuntimeFailure, Retryable: true, Says: "no stop reason"},
	"restarted":   {Body: start + say("a") + start + say("a") + ended, Code: runtimes.RuntimeFailure, Retryable: true, Says: "second message"},
	"only DONE":   {Body: start + say("a") + apitest.Event("[DONE]"), Code: runtimes.ProviderUnavailable, Retryable: true},
	"another API": {Body: apitest.Event(`{"choices":[]}`), Code: runtimes.RuntimeFailure, Says: "did not answer as an Anthropic Messages server"},
}

func TestReplies(t *testing.T) { api.Replies(t, replies) }
func TestFaults(t *testing.T)  { api.Faults(t, faults) }
func FuzzStream(f *testing.F)  { api.Fuzz(f, replies, faults, ended) }

func TestHalfAReplyIsNeverASuccess(t *testing.T) {
	api.Truncations(t, start+say("a")+use(1, "a", "f", "{}")+used)
}

func TestFloods(t *testing.T) {
	api.Floods(t, map[string]apitest.Flood{
		"text":      {Start: start, Repeat: delta(0, "text", apitest.Filler)},
		"signature": {Start: start, Repeat: delta(0, "signature", apitest.Filler)},
		"redacted":  {Start: start, Repeat: open(0, `"type":"redacted_thinking","data":"`+apitest.Filler+`"`)},
		"arguments": {Start: start + use(0, "a", "f", ""), Repeat: delta(0, "partial_json", apitest.Filler)},
		"calls":     {Start: start, Repeat: use(0, "", "f", "")},
	})
}

func TestUsage(t *testing.T) {
	opening := begin(`"input_tokens":8,"cache_read_input_tokens":120,"cache_creation_input_tokens":16,"output_tokens":1`)
	want := runtimes.Usage{Input: 8, CacheRead: 120, CacheCreation: 16, Output: 4}
	result, err := api.Read(t, opening+end("end_turn", `"input_tokens":null,"output_tokens":4`))
	if err != nil || result.Usage != want || result.Model != "m1-x" || result.ModelSource != runtimes.ModelReported || result.CostUSD != nil {
		t.Errorf("got %+v, %v", result, err)
	}
	_, err = api.Read(t, opening+failure("api_error", ""))
	if want.Output = 1; runtimes.AsFailure(err).Usage != want {
		t.Errorf("got %#v", err)
	}
}

func TestSuite(t *testing.T) {
	api.Suite(t, apitest.Provider{
		Path: "/v1/messages", Header: map[string]string{"X-Api-Key": "k1", "Anthropic-Version": "2023-06-01", "Authorization": ""},
		Overflow: `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`,
		Stream: func(s runtimetest.Script) (string, string) {
			events := begin(fmt.Sprintf(`"input_tokens":%d,"cache_read_input_tokens":%d`, s.Usage.Input, s.Usage.CacheRead))
			if s.Call.Name != "" {
				return events + use(0, s.Call.ID, s.Call.Name, s.Call.Args), used
			}
			return events + say(s.Text), end("end_turn", fmt.Sprintf(`"output_tokens":%d`, s.Usage.Output))
		},
	})
}
