// Package sdks_test holds the HTTP runtimes against OpenAI's and Anthropic's own Go SDKs.
package sdks_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestMain is also the server, so that its CPU is not counted as the client's.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		server := httptest.NewServer(http.HandlerFunc(answer))
		fmt.Println(server.URL)
		if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

func answer(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, streams[r.URL.Path])
}

func startServer(tb testing.TB) (url string) {
	tb.Helper()
	cmd := exec.Command(os.Args[0], "serve")
	stdin, err := cmd.StdinPipe()
	must(tb, err)
	stdout, err := cmd.StdoutPipe()
	must(tb, err)
	must(tb, cmd.Start())
	tb.Cleanup(func() {
		must(tb, stdin.Close())
		must(tb, cmd.Wait())
	})
	_, err = fmt.Fscanln(stdout, &url)
	must(tb, err)
	return url
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Each stream is a turn of an agent: 50 pieces of text, and a tool call in two.
const pieces, piece = 50, ` lorem \"é\"`

var streams = map[string]string{
	"/v1/chat/completions": chunk(`{"role":"assistant"}`, "null") + strings.Repeat(chunk(`{"content":"`+piece+`"}`, "null"), pieces) +
		chunk(`{"tool_calls":[{"index":0,"id":"c1","type":"function","function":{"name":"echo","arguments":"{\"text\""}}]}`, "null") +
		chunk(`{"tool_calls":[{"index":0,"function":{"arguments":":\"hi\"}"}}]}`, "null") + chunk("{}", `"tool_calls"`) +
		`data: {"id":"1","model":"m1-x","choices":[],"usage":{"prompt_tokens":1400,"completion_tokens":60,"total_tokens":1460,` +
		`"prompt_tokens_details":{"cached_tokens":1000}}}` + "\n\ndata: [DONE]\n\n",

	"/v1/responses": event("response.created", `"response":{"id":"1","model":"m1-x","status":"in_progress","output":[]}`) +
		strings.Repeat(event("response.output_text.delta", `"sequence_number":1,"item_id":"msg_1","output_index":0,"content_index":0,"delta":"`+piece+`","logprobs":[]`), pieces) +
		event("response.output_item.done", `"output_index":0,"item":`+messageItem) +
		event("response.output_item.added", `"output_index":1,"item":{"type":"function_call","id":"fc_1","call_id":"c1","name":"echo","arguments":""}`) +
		event("response.function_call_arguments.delta", `"output_index":1,"item_id":"fc_1","delta":"{\"text\""`) +
		event("response.function_call_arguments.delta", `"output_index":1,"item_id":"fc_1","delta":":\"hi\"}"`) +
		event("response.output_item.done", `"output_index":1,"item":`+callItem) +
		event("response.completed", `"response":{"id":"1","model":"m1-x","status":"completed","output":[`+messageItem+`,`+callItem+`],`+
			`"usage":{"input_tokens":1400,"output_tokens":60,"input_tokens_details":{"cached_tokens":1000}}}`),

	"/v1/messages": event("message_start", `"message":{"id":"1","type":"message","role":"assistant","model":"m1-x","content":[],`+
		`"usage":{"input_tokens":400,"cache_read_input_tokens":1000,"output_tokens":1}}`) +
		event("content_block_start", `"index":0,"content_block":{"type":"text","text":""}`) +
		strings.Repeat(event("content_block_delta", `"index":0,"delta":{"type":"text_delta","text":"`+piece+`"}`), pieces) +
		event("content_block_stop", `"index":0`) +
		event("content_block_start", `"index":1,"content_block":{"type":"tool_use","id":"c1","name":"echo","input":{}}`) +
		event("content_block_delta", `"index":1,"delta":{"type":"input_json_delta","partial_json":"{\"text\""}`) +
		event("content_block_delta", `"index":1,"delta":{"type":"input_json_delta","partial_json":":\"hi\"}"}`) +
		event("content_block_stop", `"index":1`) +
		event("message_delta", `"delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":60}`) + event("message_stop", `"index":0`),
}

const callItem = `{"type":"function_call","id":"fc_1","call_id":"c1","name":"echo","arguments":"{\"text\":\"hi\"}"}`

var messageItem = `{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"` + strings.Repeat(piece, pieces) + `"}]}`

func chunk(delta, reason string) string {
	return `data: {"id":"1","object":"chat.completion.chunk","created":1700000000,"model":"m1-x","choices":[{"index":0,"delta":` +
		delta + `,"finish_reason":` + reason + "}]}\n\n"
}

func event(kind, fields string) string {
	return "event: " + kind + "\n" + `data: {"type":"` + kind + `",` + fields + "}\n\n"
}
