package openaichat

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// Every call writes the whole conversation again, which by reflection was the largest cost of a
// long one. So messages, unlike the rest of a request, are appended directly.

// appendMessage leaves reasoning out, since several servers refuse a message that has it.
func appendMessage(b []byte, m *runtimes.Message) []byte {
	b = appendString(b, `{"role":`, string(m.Role))
	// Content is required, even if empty, unless there are tool calls.
	if text := m.Content.String(); text != "" || len(m.ToolCalls) == 0 {
		b = appendString(b, `,"content":`, text)
	}
	if len(m.ToolCalls) > 0 {
		b = appendList(append(b, `,"tool_calls":`...), m.ToolCalls, appendToolCall)
	}
	if m.ToolCallID != "" {
		b = appendString(b, `,"tool_call_id":`, m.ToolCallID)
	}
	return append(b, '}')
}

func appendToolCall(b []byte, call *runtimes.ToolCall) []byte {
	// Servers parse the arguments of past calls, and would refuse every later turn of a session
	// over one that a model botched.
	args := call.Args
	if scratch := b[len(b):]; !isObject(append(scratch, args...)) {
		args = "{}"
	}
	b = appendString(b, `{"id":`, call.ID)
	b = appendString(b, `,"type":"function","function":{"name":`, call.Name)
	b = appendString(b, `,"arguments":`, args)
	b = append(b, '}')
	if call.Opaque != "" && isObject([]byte(call.Opaque)) {
		b = append(append(b, `,"extra_content":`...), call.Opaque...)
	}
	return append(b, '}')
}

func appendList[T any](b []byte, items []T, appendItem func([]byte, *T) []byte) []byte {
	b = append(b, '[')
	for i := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, &items[i])
	}
	return append(b, ']')
}

func appendString(b []byte, prefix, text string) []byte {
	b, _ = jsontext.AppendQuote(append(b, prefix...), text) // the error says that it mended invalid UTF-8
	return b
}

// sizeHint is usually enough room for the messages as JSON.
func sizeHint(messages []runtimes.Message) int {
	const framing = 64
	size := framing
	for i := range messages {
		size += framing + len(messages[i].ToolCallID)
		for _, part := range messages[i].Content {
			size += len(part.Text)
		}
		for _, call := range messages[i].ToolCalls {
			size += framing + len(call.ID) + len(call.Name) + len(call.Args) + len(call.Opaque)
		}
	}
	return size + size/8 // for escapes
}

func isObject(v jsontext.Value) bool { return v.Kind() == '{' && v.IsValid(allowDuplicates) }

var allowDuplicates = jsontext.AllowDuplicateNames(true)
