package openaichat

import (
	"encoding/base64"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// A writer appends messages directly, which takes a fraction of the time that reflection would.
type writer struct {
	*Dialect
	req *httpapi.Draft
}

// appendItems appends one of the messages, and whatever must follow it.
func (w writer) appendItems(b []byte, messages []runtimes.Message, i int) []byte {
	b = w.appendMessage(append(b, ','), &messages[i])
	if i+1 == len(messages) || messages[i+1].Role != runtimes.RoleTool {
		if shown := resultImages(messages[:i+1]); shown != nil {
			b = w.appendMessage(append(b, ','), &runtimes.Message{Role: runtimes.RoleUser, Content: shown})
		}
	}
	return b
}

// resultImages returns the images in the results with which messages end. They are shown as the
// user's, since the API has no place for them in a result, and nothing may stand between two results.
func resultImages(messages []runtimes.Message) (shown runtimes.Content) {
	first := len(messages)
	for first > 0 && messages[first-1].Role == runtimes.RoleTool {
		first--
	}
	for _, m := range messages[first:] {
		for _, part := range m.Content {
			if part.Type == runtimes.PartImage {
				shown = append(append(shown, runtimes.Text("An image from tool call "+m.ToolCallID+":")...), part)
			}
		}
	}
	return shown
}

func (w writer) appendMessage(b []byte, m *runtimes.Message) []byte {
	b = httpapi.AppendString(b, `{"role":`, string(m.Role))
	if m.Role == runtimes.RoleUser && m.Content.Images() > 0 {
		b = appendList(append(b, `,"content":`...), m.Content, func(b []byte, i int) []byte { return appendPart(b, &m.Content[i]) })
	} else if text := m.Content.String(); text != "" || len(m.ToolCalls) == 0 { // required, unless there are tool calls
		b = httpapi.AppendString(b, `,"content":`, text)
	}
	if len(m.ToolCalls) > 0 {
		b = appendList(append(b, `,"tool_calls":`...), m.ToolCalls, func(b []byte, i int) []byte { return w.appendToolCall(b, m, i) })
	}
	if m.Role == runtimes.RoleAssistant {
		b = w.appendReasoning(b, m)
	}
	if m.ToolCallID != "" {
		b = httpapi.AppendString(b, `,"tool_call_id":`, m.ToolCallID)
	}
	return append(b, '}')
}

func appendPart(b []byte, part *runtimes.Part) []byte {
	if part.Type != runtimes.PartImage {
		return append(httpapi.AppendString(b, `{"type":"text","text":`, part.Text), '}')
	}
	b = httpapi.AppendString(b, `{"type":"image_url","image_url":{"url":`, "data:"+part.MediaType+";base64,")
	b = base64.StdEncoding.AppendEncode(b[:len(b)-1], part.Data) // inside the string, and needing no escapes
	return append(b, `"}}`...)
}

func (w writer) appendReasoning(b []byte, m *runtimes.Message) []byte {
	var own string
	if m.Origin == w.req.Origin {
		own = m.Reasoning
	}
	switch {
	case w.ReasoningField == ReasoningContent:
		return httpapi.AppendString(b, `,"reasoning_content":`, own)
	case w.ReasoningField == Reasoning && own != "":
		return httpapi.AppendString(b, `,"reasoning":`, own)
	case w.ReasoningField == ReasoningDetails:
		if blocks := w.req.Thoughts(m); blocks != nil {
			return appendList(append(b, `,"reasoning_details":`...), blocks, func(b []byte, i int) []byte { return append(b, blocks[i]...) })
		}
	}
	return b
}

func (w writer) appendToolCall(b []byte, m *runtimes.Message, i int) []byte {
	call := &m.ToolCalls[i]
	b = httpapi.AppendString(b, `{"id":`, call.ID)
	b = httpapi.AppendString(b, `,"type":"function","function":{"name":`, call.Name)
	b = httpapi.AppendString(b, `,"arguments":`, string(httpapi.Args(call)))
	b = append(b, '}')
	if m.Origin == w.req.Origin && call.Opaque != "" && httpapi.IsObject([]byte(call.Opaque)) {
		b = append(append(b, `,"extra_content":`...), call.Opaque...)
	} else if i == 0 && len(w.StandInSignature) > 0 { // only the first of a message is ever signed
		b = append(append(b, `,"extra_content":`...), w.StandInSignature...)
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
