package clis_test

import (
	"fmt"
	"io"

	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

// The texts in these tests are all ones for which %q writes JSON.

func event(w io.Writer, kind, format string, args ...any) {
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(format, args...))
}

func streamMessages(w io.Writer, a act) {
	event(w, "message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":%q,"content":[],`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":0}}`, servedModel, a.Usage.Input, a.Usage.CacheRead)
	stop := "end_turn"
	if a.Call.Name != "" {
		stop = "tool_use"
		event(w, "content_block_start", `,"index":0,"content_block":{"type":"tool_use","id":"toolu_1","name":%q,"input":{}}`, a.Call.Name)
		event(w, "content_block_delta", `,"index":0,"delta":{"type":"input_json_delta","partial_json":%q}`, a.Call.Args)
	} else {
		event(w, "content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
		event(w, "content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":%q}`, a.Text)
	}
	if a.Fault == runtimetest.CutShort {
		return
	} else if a.AtLimit {
		stop = "max_tokens"
	}
	event(w, "content_block_stop", `,"index":0`)
	event(w, "message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, a.Usage.Output)
	event(w, "message_stop", "")
}

func streamResponses(w io.Writer, a act) {
	event(w, "response.created", `,"response":{"id":"resp_1","model":%q}`, servedModel)
	switch a.Call.Name {
	case "":
		event(w, "response.output_item.done", `,"item":{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":%q}]}`, a.Text)
	case "apply_patch", "exec": // These take free text.
		event(w, "response.output_item.done", `,"item":{"type":"custom_tool_call","call_id":"c1","name":%q,"input":%q}`, a.Call.Name, a.Call.Args)
	default:
		event(w, "response.output_item.done", `,"item":{"type":"function_call","call_id":"c1","name":%q,"arguments":%q}`, a.Call.Name, a.Call.Args)
	}
	switch u := a.Usage; {
	case a.AtLimit:
		event(w, "response.incomplete", `,"response":{"id":"resp_1","incomplete_details":{"reason":"max_output_tokens"}}`)
	case a.Fault != runtimetest.CutShort:
		event(w, "response.completed", `,"response":{"id":"resp_1","usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},`+
			`"output_tokens":%d,"total_tokens":%d}}`, u.Prompt(), u.CacheRead, u.Output, u.Total())
	}
}

func streamChat(w io.Writer, a act) {
	chunk := func(format string, args ...any) {
		fmt.Fprintf(w, "data: {\"id\":\"c\",\"model\":%q,%s}\n\n", servedModel, fmt.Sprintf(format, args...))
	}
	stop := "stop"
	if a.Call.Name != "" {
		stop = "tool_calls"
		chunk(`"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"c1","type":"function","function":{"name":%q,"arguments":%q}}]}}]`, a.Call.Name, a.Call.Args)
	} else {
		chunk(`"choices":[{"index":0,"delta":{"content":%q}}]`, a.Text)
	}
	if a.Fault == runtimetest.CutShort {
		return
	} else if a.AtLimit {
		stop = "length"
	}
	chunk(`"choices":[{"index":0,"delta":{},"finish_reason":%q}],"usage":{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},"completion_tokens":%d}`,
		stop, a.Usage.Prompt(), a.Usage.CacheRead, a.Usage.Output)
	fmt.Fprint(w, "data: [DONE]\n\n")
}
