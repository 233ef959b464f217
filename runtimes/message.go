package runtimes

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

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
	// Opaque is the reasoning in its provider's own form, signed or encrypted.
	Opaque string `json:"opaque,omitempty"`
	// Origin names who wrote the message's opaque data and that of its tool calls. It goes back
	// there unchanged, and nowhere else.
	Origin string `json:"origin,omitempty"`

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

// A Part is one piece of a message's content: text, or an image.
type Part struct {
	Type      PartType `json:"type"`
	Text      string   `json:"text,omitempty"`
	MediaType string   `json:"media_type,omitempty"`
	Data      []byte   `json:"data,omitempty"`
	// Ref belongs to a [PartBlob].
	Ref string `json:"ref,omitempty"`
}

// PartType says what a [Part] holds.
type PartType string

// The types of part.
const (
	PartText  PartType = "text"
	PartImage PartType = "image"
	// PartBlob names an upload, which becomes text or an image when its request is accepted. No
	// runtime is ever given one.
	PartBlob PartType = "blob"
)

// Image returns a part that is an image.
func Image(mediaType string, data []byte) Part {
	return Part{Type: PartImage, MediaType: mediaType, Data: data}
}

// IsImageType reports whether a media type is one that providers take as an image.
func IsImageType(mediaType string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType)
}

// Check reports what is wrong with a part, as words that follow "the part".
func (p *Part) Check() error {
	switch {
	case p.Type != PartText && p.Type != PartImage && p.Type != PartBlob:
		return fmt.Errorf("must have the type text, image or blob, not %.64q", p.Type)
	case (p.Type == PartBlob) != (p.Ref != ""):
		return errors.New("must have a ref if, and only if, its type is blob")
	case p.Type == PartBlob && (p.Text != "" || len(p.Data) > 0):
		return errors.New("is a blob, and cannot have text or data")
	case p.Type == PartText && (p.MediaType != "" || len(p.Data) > 0):
		return errors.New("is text, and cannot have media_type or data")
	case p.Type == PartImage && (p.Text != "" || len(p.Data) == 0):
		return errors.New("is an image, and must have data and no text")
	case (p.Type == PartImage || p.MediaType != "") && !IsImageType(p.MediaType):
		return fmt.Errorf("must have the media_type image/png, image/jpeg, image/gif or image/webp, not %.64q", p.MediaType)
	}
	return nil
}

// Bytes returns a part's text or its image.
func (p *Part) Bytes() []byte {
	if p.Type == PartText {
		return []byte(p.Text)
	}
	return p.Data
}

// Text returns content that is just the given text, or none if the text is empty.
func Text(text string) Content {
	if text == "" {
		return nil
	}
	return Content{{Type: PartText, Text: text}}
}

// String returns the text parts, each starting on a new line.
func (c Content) String() string {
	if len(c) == 1 {
		return c[0].Text
	}
	texts := make([]string, 0, len(c))
	for _, part := range c {
		if part.Type == PartText {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Images returns how many of the parts are images.
func (c Content) Images() (n int) {
	for i := range c {
		if c[i].Type == PartImage {
			n++
		}
	}
	return n
}
