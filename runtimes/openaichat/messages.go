package openaichat

import (
	"encoding/base64"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// Every call writes the whole conversation again, which by reflection was the largest cost of a
// long one. So messages, unlike the rest of a request, are appended directly.

// appendMessages shows the images in tools' results as the user's, since the API has no place for
// them in a result. They come after the last result of the batch, as nothing may stand between those.
func appendMessages(b []byte, messages []runtimes.Message) []byte {
	var shown runtimes.Content
	return appendList(b, messages, func(b []byte, i int) []byte {
		m := &messages[i]
		b = appendMessage(b, m)
		if m.Role != runtimes.RoleTool {
			return b
		}
		for _, part := range m.Content {
			if part.Type == runtimes.PartImage {
				shown = append(append(shown, runtimes.Text("An image from tool call "+m.ToolCallID+":")...), part)
			}
		}
		if last := i+1 == len(messages) || messages[i+1].Role != runtimes.RoleTool; last && shown != nil {
			b, shown = appendMessage(append(b, ','), &runtimes.Message{Role: runtimes.RoleUser, Content: shown}), nil
		}
		return b
	})
}

// appendMessage leaves reasoning out, since several servers refuse a message that has it.
func appendMessage(b []byte, m *runtimes.Message) []byte {
	b = appendString(b, `{"role":`, string(m.Role))
	if m.Role == runtimes.RoleUser && m.Content.Images() > 0 {
		b = appendList(append(b, `,"content":`...), m.Content, func(b []byte, i int) []byte { return appendPart(b, &m.Content[i]) })
	} else if text := m.Content.String(); text != "" || len(m.ToolCalls) == 0 { // required, unless there are tool calls
		b = appendString(b, `,"content":`, text)
	}
	if len(m.ToolCalls) > 0 {
		b = appendList(append(b, `,"tool_calls":`...), m.ToolCalls, func(b []byte, i int) []byte { return appendToolCall(b, &m.ToolCalls[i]) })
	}
	if m.ToolCallID != "" {
		b = appendString(b, `,"tool_call_id":`, m.ToolCallID)
	}
	return append(b, '}')
}

func appendPart(b []byte, part *runtimes.Part) []byte {
	if part.Type != runtimes.PartImage {
		return append(appendString(b, `{"type":"text","text":`, part.Text), '}')
	}
	b = appendString(b, `{"type":"image_url","image_url":{"url":`, "data:"+part.MediaType+";base64,")
	b = base64.StdEncoding.AppendEncode(b[:len(b)-1], part.Data) // inside the string, and needing no escapes
	return append(b, `"}}`...)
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

func appendList[T any](b []byte, items []T, appendItem func(b []byte, i int) []byte) []byte {
	b = append(b, '[')
	for i := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, i)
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
			size += len(part.Text) + base64.StdEncoding.EncodedLen(len(part.Data))
		}
		for _, call := range messages[i].ToolCalls {
			size += framing + len(call.ID) + len(call.Name) + len(call.Args) + len(call.Opaque)
		}
	}
	return size + size/8 // for escapes
}

func isObject(v jsontext.Value) bool { return v.Kind() == '{' && v.IsValid(allowDuplicates) }

var allowDuplicates = jsontext.AllowDuplicateNames(true)
