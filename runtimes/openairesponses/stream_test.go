package openairesponses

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
	return "event: response." + kind + "\n" + apitest.Event(`{"type":"response.`+kind+`",`+fields+`}`)
}

func say(text string) string { return frame("output_text.delta", `"delta":`+apitest.Quote(text)) }

func added(index int, item string) string {
	return frame("output_item.added", fmt.Sprintf(`"output_index":%d,"item":%s`, index, item))
}

func done(index int, item string) string {
	return frame("output_item.done", fmt.Sprintf(`"output_index":%d,"item":%s`, index, item))
}

func args(index int, text string) string {
	return frame("function_call_arguments.delta", fmt.Sprintf(`"output_index":%d,"item_id":"changes","delta":%q`, index, text))
}

func message(text string) string {
	return `{"type":"message","content":[{"type":"output_text","text":"` + text + `"}]}`
}

func function(id, name, args string) string {
	return fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%q}`, id, name, args)
}

func closing(kind, fields string) string { return frame(kind, `"response":{`+fields+`}`) }

func completed(items string) string {
	return closing("completed", `"status":"completed","output":[`+items+`]`)
}

func incomplete(kind, reason string) string {
	return closing(kind, `"status":"incomplete","incomplete_details":{"reason":"`+reason+`"}`)
}

const pondering = `{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"e"}`

var (
	ended = completed("")
	fx    = function("a", "f", `{"x":1}`)
)

var replies = map[string]apitest.Reply{
	"text, three times": {Body: say("a") + say("b") + done(0, message("ab")) + completed(message("ab")), Text: "ab"},
	"the item has more": {Body: say("a") + done(0, message("ab")) + ended, Text: "ab"},
	"the end has more":  {Body: say("a") + completed(message("ab")), Text: "ab"},
	"only parts done":   {Body: frame("output_text.done", `"text":"a"`) + frame("output_text.done", `"text":"b"`) + ended, Text: "ab"},
	"two messages":      {Body: say("a") + done(0, message("a")) + say("b") + completed(message("a")+","+message("b")), Text: "a\n\nb"},
	"loose types": {
		Body:  done(0, `{"type":"function_call","call_id":7,"name":"f"}`) + closing("completed", `"usage":{"output_tokens":"3"}`),
		Calls: apitest.Calls("7", "f", "{}"),
	},
	"no items done":       {Body: say("a") + completed(message("a")), Text: "a"},
	"no deltas":           {Body: done(0, pondering) + done(1, message("a")) + done(2, fx) + ended, Reasoning: "hm", Text: "a", Calls: apitest.Calls("a", "f", `{"x":1}`)},
	"only the end":        {Body: completed(pondering + "," + message("a") + "," + fx), Reasoning: "hm", Text: "a", Calls: apitest.Calls("a", "f", `{"x":1}`)},
	"plain JSON":          {Body: `{"status":"completed","error":null,"output":[` + message("a") + `]}`, Text: "a"},
	"new event":           {Body: frame("novelty.delta", `"delta":{"x":1}`) + say("a") + ended, Text: "a"},
	"refusal":             {Body: frame("refusal.delta", `"delta":"No."`) + ended, Text: "No.", Stop: runtimes.StopRefusal},
	"filtered":            {Body: incomplete("incomplete", "content_filter"), Stop: runtimes.StopRefusal},
	"limit":               {Body: added(0, function("a", "f", "")) + args(0, `{"x`) + incomplete("incomplete", "max_output_tokens"), Stop: runtimes.StopLength},
	"limit, misnamed":     {Body: say("a") + incomplete("completed", "max_output_tokens"), Text: "a", Stop: runtimes.StopLength},
	"limit, not admitted": {Body: say("a") + closing("completed", `"usage":{"output_tokens":100}`), Text: "a", Stop: runtimes.StopLength},
	"summary in parts": {
		Body: frame("reasoning_summary_text.delta", `"delta":"x"`) + frame("reasoning_summary_part.added", `"summary_index":1`) +
			frame("reasoning_summary_text.delta", `"delta":"y"`) + done(0, pondering) + completed(pondering),
		Reasoning: "x\n\ny",
	},
	"interleaved calls": {
		Body: added(0, function("a", "f", "")) + added(1, function("b", "g", "")) + args(0, `{"x"`) + args(1, "{}") + args(0, ":1}") +
			done(0, fx) + completed(fx+","+function("b", "g", "{}")),
		Calls: apitest.Calls("a", "f", `{"x":1}`, "b", "g", "{}"),
	},
	"no indexes": {
		Body:  frame("output_item.added", `"item":`+function("a", "f", "")) + frame("function_call_arguments.delta", `"item_id":"a","delta":"{}"`) + ended,
		Calls: apitest.Calls("a", "f", "{}"),
	},
	"one index":    {Body: done(0, fx) + done(0, function("b", "g", "")) + ended, Calls: apitest.Calls("a", "f", `{"x":1}`, "b", "g", "{}")},
	"a delta lost": {Body: added(0, function("a", "f", "")) + args(0, `{"x"`) + completed(fx), Calls: apitest.Calls("a", "f", `{"x":1}`)},
}

var faults = map[string]apitest.Fault{
	"failed":     {Body: say("a") + closing("failed", `"error":{"code":"server_error","message":"Oops"}`), Code: runtimes.ProviderUnavailable, Retryable: true, Says: "Oops"},
	"mute":       {Body: closing("failed", ""), Code: runtimes.ProviderUnavailable, Retryable: true, Says: "status is failed"},
	"overflow":   {Body: closing("failed", `"error":{"code":"context_length_exceeded"}`), Code: runtimes.InvalidRequest, Says: "does not fit"},
	"bad prompt": {Body: closing("failed", `"error":{"code":"invalid_prompt"}`), Code: runtimes.InvalidRequest},
	"quota":      {Body: apitest.Event(`{"type":"error","error":{"code":"insufficient_quota"}}`), Code: runtimes.RateLimited},
	"rate limit": {
		Body: apitest.Event(`{"type":"error","code":"rate_limit_exceeded","message":"Please try again in 1.5s."}`),
		Code: runtimes.RateLimited, Retryable: true, Says: "try again in 1.5s (",
	},
	"unknown reason":  {Body: say("a") + incomplete("incomplete", "novelty"), Code: runtimes.RuntimeFailure, Says: "novelty"},
	"queued":          {Body: `{"status":"queued","output":[]}`, Code: runtimes.RuntimeFailure, Says: "queued"},
	"only DONE":       {Body: say("a") + apitest.Event("[DONE]"), Code: runtimes.ProviderUnavailable, Retryable: true},
	"another text":    {Body: say("a") + completed(message("b")), Code: runtimes.RuntimeFailure, Retryable: true, Says: "differs"},
	"incomplete item": {Body: say("a") + done(0, `{"type":"message","status":"incomplete"}`) + ended, Code: runtimes.RuntimeFailure, Retryable: true},
	"incomplete call": {Body: completed(`{"type":"function_call","name":"f","status":"incomplete"}`), Code: runtimes.RuntimeFailure, Retryable: true},
	"stray arguments": {Body: args(0, "{}") + ended, Code: runtimes.RuntimeFailure, Retryable: true},
	"another API":     {Body: `{"choices":[]}`, Code: runtimes.RuntimeFailure, Says: "did not answer as a Responses server"},
}

func TestReplies(t *testing.T) { api.Replies(t, replies) }
func TestFaults(t *testing.T)  { api.Faults(t, faults) }
func FuzzStream(f *testing.F)  { api.Fuzz(f, replies, faults, ended) }

func TestEncryptedReasoningMayComeOnlyAtTheEnd(t *testing.T) {
	for _, before := range []string{"", done(0, `{"type":"reasoning","id":"rs_1"}`)} {
		result, err := api.Read(t, before+done(1, fx)+completed(pondering+","+fx))
		if err != nil {
			t.Fatal(err)
		}
		req := apitest.Hello()
		req.Messages = append(req.Messages, result.Message)
		if input := string(api.Send(t, req, ended).Fields["input"]); !strings.Contains(input, pondering+`,{"type":"function_call"`) {
			t.Errorf("the reasoning is not before the call in %s", input)
		}
	}
}

func TestHalfAReplyIsNeverASuccess(t *testing.T) {
	api.Truncations(t, say("a")+done(0, message("a"))+done(1, fx)+ended)
}

func TestFloods(t *testing.T) {
	api.Floods(t, map[string]apitest.Flood{
		"text":      {Repeat: say(apitest.Filler)},
		"arguments": {Start: added(0, fx), Repeat: args(0, apitest.Filler)},
		"reasoning": {Repeat: done(0, `{"type":"reasoning","encrypted_content":"`+apitest.Filler+`"}`)},
		"calls":     {Repeat: added(0, fx)},
	})
}

func TestSuite(t *testing.T) {
	api.Suite(t, apitest.Provider{
		Path: "/v1/responses", Header: map[string]string{"Authorization": "Bearer k1"},
		Overflow: `{"error":{"message":"Your input exceeds the context window of this model."}}`,
		Stream: func(s runtimetest.Script) (string, string) {
			if s.Call.Name != "" {
				return added(0, function(s.Call.ID, s.Call.Name, "")) + args(0, s.Call.Args), ended
			}
			return say(s.Text), closing("completed", fmt.Sprintf(
				`"usage":{"input_tokens":%d,"output_tokens":%d,"input_tokens_details":{"cached_tokens":%d}}`, s.Usage.Prompt(), s.Usage.Output, s.Usage.CacheRead))
		},
	})
}
