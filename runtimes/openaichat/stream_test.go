package openaichat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi/apitest"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

var (
	api   = apitest.Of(New)
	event = apitest.Event
	hello = apitest.Hello
)

const done = "data: [DONE]\n\n"

func deltaEvent(fields string) string {
	return event(`{"choices":[{"index":0,"delta":{` + fields + `}}]}`)
}

func say(text string) string { return deltaEvent(`"content":"` + text + `"`) }

func finish(reason string) string {
	return event(`{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`)
}

func used(fields string) string { return event(`{"choices":[],"usage":{` + fields + `}}`) }

// piece is a fragment of a tool call. It has no index if that is negative.
func piece(index int, id, name, args string) string {
	fields := fmt.Sprintf(`"id":%q,"function":{"name":%q,"arguments":%q}`, id, name, args)
	if index >= 0 {
		fields += fmt.Sprintf(`,"index":%d`, index)
	}
	return deltaEvent(`"tool_calls":[{` + fields + `}]`)
}

type toolCalls = []runtimes.ToolCall

func called(id, name, args string) runtimes.ToolCall {
	return runtimes.ToolCall{ID: id, Name: name, Args: args}
}

var (
	stopped    = finish("stop") + done
	calledStop = finish("tool_calls") + done
)

var replies = map[string]apitest.Reply{
	"text":                    {Body: say("Hel") + say("lo") + stopped, Text: "Hello"},
	"empty answer":            {Body: stopped},
	"BOM and CRLF":            {Body: "\uFEFF" + strings.ReplaceAll(say("a")+stopped, "\n", "\r\n"), Text: "a"},
	"no blank lines":          {Body: strings.ReplaceAll(say("a")+say("b")+stopped, "\n\n", "\n"), Text: "ab"},
	"no space after a field":  {Body: strings.ReplaceAll(say("a")+stopped, "data: ", "data:"), Text: "a"},
	"data over two lines":     {Body: "data: {\"choices\":[{\"delta\":\ndata: {\"content\":\"a\"}}]}\n\n" + stopped, Text: "a"},
	"keep-alives":             {Body: ": PROCESSING\n\ndata:\n\nevent: ping\ndata: alive\n\nid: 1\n" + say("a") + stopped, Text: "a"},
	"nulls":                   {Body: event(`{"error":null,"usage":null,"choices":[{"delta":{"content":null,"tool_calls":null}}]}`) + say("a") + stopped, Text: "a"},
	"no DONE":                 {Body: say("a") + finish("stop"), Text: "a"},
	"no reason at the limit":  {Body: say("a") + used(`"completion_tokens":100`) + done, Text: "a", Stop: runtimes.StopLength},
	"no reason after a call":  {Body: piece(0, "a", "f", "{}") + done, Calls: toolCalls{called("a", "f", "{}")}},
	"no reason in a document": {Body: `{"choices":[{"message":{"content":"a"}}]}`, Text: "a"},
	"length after stop":       {Body: say("a") + finish("stop") + finish("length") + stopped, Text: "a", Stop: runtimes.StopLength},
	"cut in the usage":        {Body: say("a") + finish("stop") + `data: {"choices":[],"usage":{"pro`, Text: "a"},
	"cut in DONE":             {Body: say("a") + finish("stop") + "data: [DO", Text: "a"},
	"broken text":             {Body: say("a\xff") + say(`\ud83d`) + stopped, Text: "a\uFFFD\uFFFD"},
	"content in parts":        {Body: deltaEvent(`"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]`) + stopped, Text: "ab"},
	"message repeats deltas":  {Body: say("a") + event(`{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}`), Text: "a"},
	"reasoning": {
		Body: deltaEvent(`"reasoning_content":"x"`) + deltaEvent(`"reasoning":"y"`) + deltaEvent(`"reasoning":"z","reasoning_content":"z"`) + say("a") + stopped,
		Text: "a", Reasoning: "xyz",
	},
	"length":                {Body: say("a") + finish("length") + done, Text: "a", Stop: runtimes.StopLength},
	"refusal":               {Body: deltaEvent(`"refusal":"No."`) + stopped, Text: "No.", Stop: runtimes.StopRefusal},
	"filter drops a call":   {Body: piece(0, "a", "f", "{}") + finish("content_filter") + done, Stop: runtimes.StopRefusal},
	"another word for stop": {Body: say("a") + finish("eos") + done, Text: "a"},

	"legacy call": {
		Body:  deltaEvent(`"function_call":{"name":"f","arguments":"{"}`) + deltaEvent(`"function_call":{"arguments":"}"}`) + finish("function_call") + done,
		Calls: toolCalls{called("call_1_0", "f", "{}")},
	},
	"call repeated whole": {
		Body:  piece(0, "a", "f", `{"x":`) + piece(0, "", "", "1}") + piece(0, "a", "", `{"x":1}`) + piece(0, "a", "f", `{"x":1}`) + piece(1, "a", "f", `{"x": 1}`) + calledStop,
		Calls: toolCalls{called("a", "f", `{"x":1}`)},
	},
	"equal calls": {
		Body:  piece(0, "a", "f", "{}") + piece(1, "b", "f", "{}") + calledStop,
		Calls: toolCalls{called("a", "f", "{}"), called("b", "f", "{}")},
	},
	"stand-in arguments": {
		Body:  piece(0, "a", "f", "{}") + piece(0, "", "", `{"x"`) + piece(0, "", "", ":1}") + piece(1, "b", "f", "{}") + piece(1, "b", "f", `{"x":2}`) + calledStop,
		Calls: toolCalls{called("a", "f", `{"x":1}`), called("b", "f", `{"x":2}`)},
	},
	"numeric ID": {Body: deltaEvent(`"tool_calls":[{"id":7,"function":{"name":"f"}}]`) + calledStop, Calls: toolCalls{called("7", "f", "{}")}},
	"interleaved calls": {
		Body:  piece(0, "a", "f", "") + piece(1, "b", "g", `{"y"`) + piece(0, "", "", `{"x":1}`) + piece(1, "", "", `:2}`) + calledStop,
		Calls: toolCalls{called("a", "f", `{"x":1}`), called("b", "g", `{"y":2}`)},
	},
	"one index for all": {
		Body:  piece(0, "a", "f", `{"x":1}`) + piece(0, "b", "f", `{"x"`) + piece(0, "", "", `:2}`) + calledStop,
		Calls: toolCalls{called("a", "f", `{"x":1}`), called("b", "f", `{"x":2}`)},
	},
	"one ID for all": {
		Body:  piece(0, "a", "f", `{}`) + piece(1, "a", "f", `{"x":1}`) + calledStop,
		Calls: toolCalls{called("a", "f", `{}`), called("call_1_1", "f", `{"x":1}`)},
	},
	"no index and no ID": {
		Body:  piece(-1, "", "f", `{"x":1}`) + piece(-1, "", "f", `{"x":2}`) + piece(-1, "", "g", "") + stopped,
		Calls: toolCalls{called("call_1_0", "f", `{"x":1}`), called("call_1_1", "f", `{"x":2}`), called("call_1_2", "g", `{}`)},
	},
	"ID and name repeated": {
		Body:  piece(0, "a", "f", `{"x":`) + piece(0, "a", "f", `{}`) + piece(0, "a", "f", `}`) + piece(0, "a", "f", "") + calledStop,
		Calls: toolCalls{called("a", "f", `{"x":{}}`)},
	},
	"ID comes late":    {Body: piece(0, "", "f", "") + piece(0, "a", "", "{}") + calledStop, Calls: toolCalls{called("a", "f", "{}")}},
	"name in pieces":   {Body: piece(0, "a", "read_", "") + piece(0, "", "file", "{}") + calledStop, Calls: toolCalls{called("a", "read_file", "{}")}},
	"index drifts":     {Body: piece(0, "a", "f", "{") + piece(1, "", "", "}") + calledStop, Calls: toolCalls{called("a", "f", "{}")}},
	"no arguments":     {Body: piece(0, "a", "f", "") + piece(1, "", "", "") + calledStop, Calls: toolCalls{called("a", "f", "{}")}},
	"cut by the limit": {Body: piece(0, "a", "f", "{}") + piece(1, "b", "f", `{"x`) + finish("length") + done, Stop: runtimes.StopLength},
	"cut but not admitted": {
		Body: piece(0, "a", "f", `{"x`) + finish("tool_calls") + used(`"completion_tokens":100`) + done, Stop: runtimes.StopLength,
	},
	"whole at the limit": {
		Body: piece(0, "a", "f", `{}`) + finish("tool_calls") + used(`"completion_tokens":100`) + done, Calls: toolCalls{called("a", "f", "{}")},
	},
	"botched under the limit": {
		Body: piece(0, "a", "f", `{"x`) + finish("tool_calls") + used(`"completion_tokens":9`) + done, Calls: toolCalls{called("a", "f", `{"x`)},
	},
	"object arguments and a signature": {
		Body:  deltaEvent(`"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"x":1}},"extra_content":{"sig":"s"}}]`) + stopped,
		Calls: toolCalls{{ID: "a", Name: "f", Args: `{"x":1}`, Opaque: `{"sig":"s"}`}},
	},
	"plain JSON": {
		Body: "\n{\n\n" + `"choices":[{"message":{"content":"a","tool_calls":[{"function":{"name":"f"}},{"function":{"name":"g"}}]},"finish_reason":"stop"}]}`,
		Text: "a", Calls: toolCalls{called("call_1_0", "f", "{}"), called("call_1_1", "g", "{}")},
	},
}

func TestReplies(t *testing.T) { api.Replies(t, replies) }

func TestUsage(t *testing.T) {
	for fields, want := range map[string]runtimes.Usage{
		`"prompt_tokens":"10","completion_tokens":"5","total_tokens":"NaN"`:                       {Input: 10, Output: 5},
		`"prompt_tokens":10,"completion_tokens":5.0`:                                              {Input: 10, Output: 5},
		`"prompt_tokens":10,"prompt_tokens_details":{"cached_tokens":6,"cache_write_tokens":3}`:   {Input: 1, CacheRead: 6, CacheCreation: 3},
		`"prompt_tokens":10,"prompt_cache_hit_tokens":99,"completion_tokens":-5`:                  {CacheRead: 10},
		`"completion_tokens":5,"completion_tokens_details":{"reasoning_tokens":3}`:                {Output: 5, Reasoning: 3},
		`"prompt_tokens":10,"completion_tokens":5,"total_tokens":40,"prompt_tokens_details":null`: {Input: 10, Output: 30},
	} {
		got, err := api.Read(t, used(`"prompt_tokens":1`)+finish("stop")+used(fields)+used("")+done)
		if err != nil || got.Usage != want {
			t.Errorf("%s: got %+v, %v", fields, got, err)
		}
	}
}

func TestCostIsOnlyWhatWasReported(t *testing.T) {
	for cost, want := range map[string]string{"0.0042": "0.0042", "0": "0", "null": "", "-1": "", `{"total":1}`: ""} {
		result, err := api.Read(t, finish("stop")+event(`{"x_groq":{"usage":{"prompt_tokens":1,"cost":`+cost+`}}}`)+done)
		if err != nil || (result.CostUSD == nil) != (want == "") || want != "" && fmt.Sprint(*result.CostUSD) != want {
			t.Errorf("%s: got %+v, %v", cost, result, err)
		}
	}
}

func TestHalfAReplyIsNeverASuccess(t *testing.T) {
	api.Truncations(t, say("a")+piece(0, "a", "f", `{"x":1}`)+finish("tool_calls"))
}

func TestFloods(t *testing.T) {
	var manyCalls strings.Builder
	for i := range 2000 {
		manyCalls.WriteString(piece(i, "", "f", ""))
	}
	api.Floods(t, map[string]apitest.Flood{
		"text":      {Repeat: say(apitest.Filler)},
		"arguments": {Repeat: piece(0, "a", "f", apitest.Filler)},
		"details":   {Repeat: deltaEvent(`"reasoning_details":[{"type":"reasoning.text","text":"` + apitest.Filler + `"}]`)},
		"calls":     {Repeat: manyCalls.String()},
		"choices":   {Repeat: event(`{"choices":[` + strings.Repeat("{},", 1<<20) + `{}]}`)},
	})
}

func FuzzStream(f *testing.F) {
	for _, tt := range failures {
		f.Add(tt.body)
	}
	apitest.Of(withDialect(Dialect{ReasoningField: ReasoningDetails})).Fuzz(f, replies, nil, stopped)
}

func TestSuite(t *testing.T) {
	api.Suite(t, apitest.Provider{
		Path: "/v1/chat/completions", Header: map[string]string{"Authorization": "Bearer k1"},
		Overflow: `{"error":{"code":"context_length_exceeded"}}`,
		Stream: func(s runtimetest.Script) (string, string) {
			counts := fmt.Sprintf(`"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}`, s.Usage.Prompt(), s.Usage.Output, s.Usage.CacheRead)
			return deltaEvent(`"content":`+apitest.Quote(s.Text)) + piece(0, s.Call.ID, s.Call.Name, s.Call.Args), finish("stop") + used(counts) + done
		},
	})
}
