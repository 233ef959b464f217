package runtimes

import (
	"bytes"
	"slices"
	"sync"
)

// A Scratch keeps a conversation as it was last written for a provider, so that the next call need
// write only what is new. Its zero value is ready.
type Scratch struct {
	mu       sync.Mutex
	origin   string
	messages []Message
	// ends are where each message's part of written ends.
	ends    []int
	written []byte
}

// Append appends what write makes of each message, and remembers it if s is not nil. write may go by
// origin, by the messages up to its own and by the one after. What is remembered is b itself, not a copy.
func (s *Scratch) Append(b []byte, origin string, messages []Message, write func(b []byte, i int) ([]byte, error)) (_ []byte, err error) {
	if s == nil {
		s = new(Scratch)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	same := 0
	for s.origin == origin && same < min(len(s.messages), len(messages)) && s.messages[same].equal(&messages[same]) {
		same++
	}
	s.origin, s.messages = origin, s.messages[:same]
	for _, m := range messages[same:] {
		m.Content, m.ToolCalls = slices.Clone(m.Content), slices.Clone(m.ToolCalls) // the caller may edit its own
		s.messages = append(s.messages, m)
	}

	start, kept := len(b), max(0, same-1)
	if s.ends = s.ends[:kept]; kept > 0 {
		b = append(b, s.written[:s.ends[kept-1]]...)
	}
	for i := kept; i < len(messages); i++ {
		if b, err = write(b, i); err != nil {
			s.messages = nil
			return nil, err
		}
		s.ends = append(s.ends, len(b)-start)
	}
	s.written = b[start:]
	return b, nil
}

// equal costs nothing for the length of a text that both share.
func (m *Message) equal(other *Message) bool {
	return m.Role == other.Role && m.Reasoning == other.Reasoning && m.Opaque == other.Opaque && m.Origin == other.Origin &&
		m.ToolCallID == other.ToolCallID && m.IsError == other.IsError && slices.Equal(m.ToolCalls, other.ToolCalls) &&
		slices.EqualFunc(m.Content, other.Content, func(a, b Part) bool {
			return a.Type == b.Type && a.Text == b.Text && a.MediaType == b.MediaType && a.Ref == b.Ref && bytes.Equal(a.Data, b.Data)
		})
}
