package openaichat

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/runtimes"
)

const done = "data: [DONE]\n\n"

func event(data string) string { return "data: " + data + "\n\n" }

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

func hello() *runtimes.Request {
	return &runtimes.Request{
		Model:           "m1",
		Messages:        []runtimes.Message{{Role: runtimes.RoleUser, Content: runtimes.Text("hello")}},
		MaxOutputTokens: 100,
	}
}

// read also checks what holds for every reply, whatever the server sent.
func read(t *testing.T, body io.Reader) (*runtimes.Result, error) {
	t.Helper()
	streamed := map[runtimes.DeltaKind]string{}
	result, err := readReply(body, hello(), func(d runtimes.Delta) { streamed[d.Kind] += d.Text }, func(bool) {})
	if err != nil {
		return nil, err
	}
	m := result.Message
	if streamed[runtimes.DeltaAnswer] != m.Content.String() || streamed[runtimes.DeltaReasoning] != m.Reasoning {
		t.Errorf("the deltas %v do not add up to %+v", streamed, m)
	}
	if (result.Stop == runtimes.StopToolCalls) != (len(m.ToolCalls) > 0) {
		t.Errorf("stop is %s with %d calls", result.Stop, len(m.ToolCalls))
	}
	seen := map[string]bool{"": true}
	for _, call := range m.ToolCalls {
		if seen[call.ID] || call.Name == "" || call.Args == "" {
			t.Errorf("bad call %+v", call)
		}
		seen[call.ID] = true
	}
	if all := fmt.Sprint(*result); !utf8.ValidString(all) {
		t.Errorf("invalid UTF-8 in %q", all)
	}
	if u := result.Usage; min(u.Input, u.Output, u.CacheRead, u.CacheCreation, u.Reasoning) < 0 {
		t.Errorf("negative usage %+v", u)
	}
	return result, nil
}

type toolCalls = []runtimes.ToolCall

func called(id, name, args string) runtimes.ToolCall {
	return runtimes.ToolCall{ID: id, Name: name, Args: args}
}

var (
	stopped    = finish("stop") + done
	calledStop = finish("tool_calls") + done
)

var replies = map[string]struct {
	body            string
	text, reasoning string
	calls           toolCalls
	stop            runtimes.StopReason // if not implied by calls
}{
	"text":                   {body: say("Hel") + say("lo") + stopped, text: "Hello"},
	"empty answer":           {body: stopped},
	"BOM and CRLF":           {body: "\uFEFF" + strings.ReplaceAll(say("a")+stopped, "\n", "\r\n"), text: "a"},
	"no blank lines":         {body: strings.ReplaceAll(say("a")+say("b")+stopped, "\n\n", "\n"), text: "ab"},
	"no space after a field": {body: strings.ReplaceAll(say("a")+stopped, "data: ", "data:"), text: "a"},
	"data over two lines":    {body: "data: {\"choices\":[{\"delta\":\ndata: {\"content\":\"a\"}}]}\n\n" + stopped, text: "a"},
	"keep-alives":            {body: ": PROCESSING\n\ndata:\n\nevent: ping\ndata: alive\n\nid: 1\n" + say("a") + stopped, text: "a"},
	"nulls":                  {body: event(`{"error":null,"usage":null,"choices":[{"delta":{"content":null,"tool_calls":null}}]}`) + say("a") + stopped, text: "a"},
	"no DONE":                {body: say("a") + finish("stop"), text: "a"},
	"no reason":              {body: say("a") + done, text: "a"},
	"broken text":            {body: say("a\xff") + say(`\ud83d`) + stopped, text: "a\uFFFD\uFFFD"},
	"content in parts":       {body: deltaEvent(`"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]`) + stopped, text: "ab"},
	"message repeats deltas": {body: say("a") + event(`{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}`), text: "a"},
	"reasoning": {
		body: deltaEvent(`"reasoning_content":"x"`) + deltaEvent(`"reasoning":"y"`) + deltaEvent(`"reasoning":"z","reasoning_content":"z"`) + say("a") + stopped,
		text: "a", reasoning: "xyz",
	},
	"length":              {body: say("a") + finish("length") + done, text: "a", stop: runtimes.StopLength},
	"refusal":             {body: deltaEvent(`"refusal":"No."`) + stopped, text: "No.", stop: runtimes.StopRefusal},
	"filter drops a call": {body: piece(0, "a", "f", "{}") + finish("content_filter") + done, stop: runtimes.StopRefusal},
	"calls promised only": {body: say("a") + calledStop, text: "a"},

	"interleaved calls": {
		body:  piece(0, "a", "f", "") + piece(1, "b", "g", `{"y"`) + piece(0, "", "", `{"x":1}`) + piece(1, "", "", `:2}`) + calledStop,
		calls: toolCalls{called("a", "f", `{"x":1}`), called("b", "g", `{"y":2}`)},
	},
	"one index for all": {
		body:  piece(0, "a", "f", `{"x":1}`) + piece(0, "b", "f", `{"x"`) + piece(0, "", "", `:2}`) + calledStop,
		calls: toolCalls{called("a", "f", `{"x":1}`), called("b", "f", `{"x":2}`)},
	},
	"one ID for all": {
		body:  piece(0, "a", "f", `{}`) + piece(1, "a", "f", `{}`) + calledStop,
		calls: toolCalls{called("a", "f", `{}`), called("call_1_1", "f", `{}`)},
	},
	"no index and no ID": {
		body:  piece(-1, "", "f", `{"x":1}`) + piece(-1, "", "f", `{"x":2}`) + piece(-1, "", "g", "") + stopped,
		calls: toolCalls{called("call_1_0", "f", `{"x":1}`), called("call_1_1", "f", `{"x":2}`), called("call_1_2", "g", `{}`)},
	},
	"ID and name repeated": {
		body:  piece(0, "a", "f", `{"x":`) + piece(0, "a", "f", `{}`) + piece(0, "a", "f", `}`) + piece(0, "a", "f", "") + calledStop,
		calls: toolCalls{called("a", "f", `{"x":{}}`)},
	},
	"ID comes late":    {body: piece(0, "", "f", "") + piece(0, "a", "", "{}") + calledStop, calls: toolCalls{called("a", "f", "{}")}},
	"name in pieces":   {body: piece(0, "a", "read_", "") + piece(0, "", "file", "{}") + calledStop, calls: toolCalls{called("a", "read_file", "{}")}},
	"index drifts":     {body: piece(0, "a", "f", "{") + piece(1, "", "", "}") + calledStop, calls: toolCalls{called("a", "f", "{}")}},
	"no arguments":     {body: piece(0, "a", "f", "") + piece(1, "", "", "") + calledStop, calls: toolCalls{called("a", "f", "{}")}},
	"cut by the limit": {body: piece(0, "a", "f", "{}") + piece(1, "b", "f", `{"x`) + finish("length") + done, stop: runtimes.StopLength},
	"cut but not admitted": {
		body: piece(0, "a", "f", `{"x`) + finish("tool_calls") + used(`"completion_tokens":100`) + done, stop: runtimes.StopLength,
	},
	"whole at the limit": {
		body: piece(0, "a", "f", `{}`) + finish("tool_calls") + used(`"completion_tokens":100`) + done, calls: toolCalls{called("a", "f", "{}")},
	},
	"botched under the limit": {
		body: piece(0, "a", "f", `{"x`) + finish("tool_calls") + used(`"completion_tokens":9`) + done, calls: toolCalls{called("a", "f", `{"x`)},
	},
	"object arguments and a signature": {
		body:  deltaEvent(`"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"x":1}},"extra_content":{"sig":"s"}}]`) + stopped,
		calls: toolCalls{{ID: "a", Name: "f", Args: `{"x":1}`, Opaque: `{"sig":"s"}`}},
	},
	"plain JSON": {
		body: "\n{\n\n" + `"choices":[{"message":{"content":"a","tool_calls":[{"function":{"name":"f"}},{"function":{"name":"g"}}]},"finish_reason":"stop"}]}`,
		text: "a", calls: toolCalls{called("call_1_0", "f", "{}"), called("call_1_1", "g", "{}")},
	},
}

func TestReplies(t *testing.T) {
	for name, tt := range replies {
		t.Run(name, func(t *testing.T) {
			got, err := read(t, iotest.OneByteReader(strings.NewReader(tt.body)))
			if err != nil {
				t.Fatal(err)
			}
			want := &runtimes.Result{
				Message: runtimes.Message{Role: runtimes.RoleAssistant, Content: runtimes.Text(tt.text), Reasoning: tt.reasoning, ToolCalls: tt.calls},
				Stop:    runtimes.StopEnd, Model: "m1", ModelSource: runtimes.ModelConfigured, Usage: got.Usage,
			}
			if tt.stop != "" {
				want.Stop = tt.stop
			} else if tt.calls != nil {
				want.Stop = runtimes.StopToolCalls
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestUsage(t *testing.T) {
	for fields, want := range map[string]runtimes.Usage{
		`"prompt_tokens":10,"completion_tokens":5.0`:                                              {Input: 10, Output: 5},
		`"prompt_tokens":10,"prompt_tokens_details":{"cached_tokens":6,"cache_write_tokens":3}`:   {Input: 1, CacheRead: 6, CacheCreation: 3},
		`"prompt_tokens":10,"prompt_cache_hit_tokens":99,"completion_tokens":-5`:                  {CacheRead: 10},
		`"completion_tokens":5,"completion_tokens_details":{"reasoning_tokens":3}`:                {Output: 5, Reasoning: 3},
		`"prompt_tokens":10,"completion_tokens":5,"total_tokens":40,"prompt_tokens_details":null`: {Input: 10, Output: 30},
	} {
		got, err := read(t, strings.NewReader(used(`"prompt_tokens":1`)+finish("stop")+used(fields)+used("")+done))
		if err != nil || got.Usage != want {
			t.Errorf("%s: got %+v, %v", fields, got, err)
		}
	}
}

func TestHalfAReplyIsNeverASuccess(t *testing.T) {
	body := say("a") + piece(0, "a", "f", `{"x":1}`) + strings.TrimSpace(finish("tool_calls"))
	for n := range len(body) {
		if n > 0 && n < len("data") {
			continue // too little to tell that it is a stream
		}
		if _, err := read(t, strings.NewReader(body[:n])); !errors.Is(err, errCutShort) {
			t.Errorf("cut after %q: got %v", body[:n], err)
		}
	}
}

type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestEndlessStreamsAreCutOff(t *testing.T) {
	filler := strings.Repeat("x", 256<<10)
	var manyCalls strings.Builder
	for i := range maxCalls + 1 {
		manyCalls.WriteString(piece(i, "", "f", ""))
	}
	for name, text := range map[string]string{
		"line":      filler,
		"text":      say(filler),
		"arguments": piece(0, "a", "f", filler),
		"calls":     manyCalls.String(),
		"comments":  ":" + filler + "\n",
		"event":     "data: " + filler + "\n",
		"document":  "[" + filler + "\n",
	} {
		if _, err := readReply(&endless{text: text}, hello(), func(runtimes.Delta) {}, func(bool) {}); !errors.Is(err, errTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzReadReply(f *testing.F) {
	for _, tt := range replies {
		f.Add(tt.body)
	}
	for _, tt := range failures {
		f.Add(tt.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if _, err := read(t, strings.NewReader(body)); err != nil {
			x := &exchange{rt: &Runtime{}, caller: t.Context(), ctx: t.Context()}
			if message := x.explain(err).Message; !utf8.ValidString(message) || strings.ContainsAny(message, "\r\n\x1b") || len(message) > 2000 {
				t.Errorf("unfit message %q", message)
			}
		}
	})
}
