package runtimes

import "strings"

// Role says who a message is from.
type Role string

// The roles in a conversation.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// A Message is one turn of a conversation.
type Message struct {
	Role    Role    `json:"role"`
	Content Content `json:"content,omitempty"`

	// Reasoning and ToolCalls belong to an assistant's message.
	Reasoning string     `json:"reasoning,omitempty"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`

	// ToolCallID and IsError belong to a tool's result.
	ToolCallID string `json:"tool_call_id,omitempty"`
	IsError    bool   `json:"is_error,omitzero"`
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	// ID is never empty, and unique within its message.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args is the text that the model wrote. It should be a JSON object, but nothing checked that.
	Args string `json:"args"`
	// Opaque is provider data, such as a signature, that must go back with the call unchanged.
	Opaque string `json:"opaque,omitempty"`
}

// Content is the body of a message.
type Content []Part

// A Part is one piece of a message's content.
type Part struct {
	Type PartType `json:"type"`
	Text string   `json:"text"`
}

// PartType says what a [Part] holds.
type PartType string

// PartText is plain text.
const PartText PartType = "text"

// Text returns content that is just the given text, or none if the text is empty.
func Text(text string) Content {
	if text == "" {
		return nil
	}
	return Content{{Type: PartText, Text: text}}
}

// String returns the text of all parts, each starting on a new line.
func (c Content) String() string {
	if len(c) == 1 {
		return c[0].Text
	}
	texts := make([]string, len(c))
	for i, part := range c {
		texts[i] = part.Text
	}
	return strings.Join(texts, "\n")
}
