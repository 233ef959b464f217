package runtimes

import (
	"bytes"
	"encoding/base64"
	"slices"
	"sync/atomic"
)

// A Scratch keeps a request's body as it was last written, so that the next call of the conversation
// need write only what is new. Its zero value is ready, and a nil one keeps nothing.
type Scratch struct {
	kept atomic.Pointer[Body]
}

// A Body is a head, and what has been written of each message after it.
type Body struct {
	Bytes []byte

	origin   string
	head     int
	messages []Message
	// ends are where each message's bytes end, counted from the head's end.
	ends []int
}

// Write returns head and then what write appends for each message. write may go by origin, by the
// messages up to its own, and by the one after.
func (s *Scratch) Write(head []byte, origin string, messages []Message, write func(b []byte, i int) ([]byte, error)) (_ *Body, err error) {
	var body *Body
	if s != nil {
		body = s.kept.Swap(nil)
	}
	if body == nil || body.origin != origin {
		body = &Body{origin: origin, Bytes: make([]byte, 0, len(head)+sizeHint(messages))}
	}
	same := 0
	for same < min(len(body.messages), len(messages)) && body.messages[same].equal(&messages[same]) {
		same++
	}
	body.messages = body.messages[:same]
	for _, m := range messages[same:] {
		m.Content, m.ToolCalls = slices.Clone(m.Content), slices.Clone(m.ToolCalls) // the caller may edit its lists, though not an image's bytes
		body.messages = append(body.messages, m)
	}

	kept, b := max(0, same-1), body.Bytes[:body.head]
	if body.ends = body.ends[:kept]; kept > 0 {
		b = b[:body.head+body.ends[kept-1]]
	}
	b = slices.Replace(b, 0, body.head, head...)
	for i := kept; i < len(messages); i++ {
		if b, err = write(b, i); err != nil {
			return nil, err
		}
		body.ends = append(body.ends, len(b)-len(head))
	}
	body.Bytes, body.head = b, len(head)
	return body, nil
}

// Keep takes a body for the next call to write over. Nothing may still be reading it.
func (s *Scratch) Keep(body *Body) {
	if s != nil {
		s.kept.Store(body)
	}
}

// equal costs nothing for the length of a text that both share.
func (m *Message) equal(other *Message) bool {
	return m.Role == other.Role && m.Reasoning == other.Reasoning && m.Opaque == other.Opaque && m.Origin == other.Origin &&
		m.ToolCallID == other.ToolCallID && m.IsError == other.IsError && slices.Equal(m.ToolCalls, other.ToolCalls) &&
		slices.EqualFunc(m.Content, other.Content, func(a, b Part) bool {
			return a.Type == b.Type && a.Text == b.Text && a.MediaType == b.MediaType && a.Ref == b.Ref && bytes.Equal(a.Data, b.Data)
		})
}

// sizeHint is usually enough room for the messages as JSON.
func sizeHint(messages []Message) int {
	const framing = 64
	size := framing
	for i := range messages {
		size += framing + len(messages[i].ToolCallID) + len(messages[i].Opaque)
		for _, part := range messages[i].Content {
			size += len(part.Text) + base64.StdEncoding.EncodedLen(len(part.Data))
		}
		for _, call := range messages[i].ToolCalls {
			size += framing + len(call.ID) + len(call.Name) + len(call.Args) + len(call.Opaque)
		}
	}
	return size + size/8 // for escapes
}
