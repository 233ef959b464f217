package openai

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

type message struct {
	Role       runtimes.Role `json:"role"`
	Content    parts         `json:"content"`
	Name       string        `json:"name"`
	Refusal    string        `json:"refusal"`
	ToolCalls  []ToolCall    `json:"tool_calls"`
	ToolCallID string        `json:"tool_call_id"`
}

// parts is text, or a list of parts.
type parts []part

type part struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Refusal  string `json:"refusal"`
	ImageURL struct {
		URL    string `json:"url"`
		Detail string `json:"detail"`
	} `json:"image_url"`
}

func (p *parts) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return textOrList(dec, (*[]part)(p), func(text string) part { return part{Type: "text", Text: text} })
}

func (t *Translation) setMessages(messages []message) error {
	if len(messages) == 0 {
		return invalid("messages", "messages must hold at least one message")
	}
	for i, m := range messages {
		content, err := t.content(m.Content)
		if err != nil {
			return unsupported("messages", "messages[%d].content: %v", i, err)
		}
		if len(content) == 0 {
			content = runtimes.Text(m.Refusal)
		}
		in := flow.InputMessage{Role: m.Role, Content: content, ToolCallID: m.ToolCallID}
		if m.Role == "developer" {
			in.Role = runtimes.RoleSystem
		}
		for _, call := range m.ToolCalls {
			in.ToolCalls = append(in.ToolCalls, runtimes.ToolCall{ID: call.ID, Name: call.Function.Name, Args: call.Function.Arguments})
		}
		if m.Name != "" && m.Role != runtimes.RoleTool {
			t.warn("messages[].name")
		}
		// Chat interfaces send an empty system prompt, and the empty reply of a turn that was stopped.
		optional := in.Role == runtimes.RoleSystem || in.Role == runtimes.RoleAssistant
		if !optional || len(in.ToolCalls) > 0 || content.Images() > 0 || strings.TrimSpace(content.String()) != "" {
			t.Input = append(t.Input, in)
		}
	}
	return nil
}

func (t *Translation) content(parts parts) (content runtimes.Content, err error) {
	for _, part := range parts {
		switch part.Type {
		case "text", "refusal":
			content = append(content, runtimes.Text(cmp.Or(part.Text, part.Refusal))...)
		case "image_url":
			image, err := decodeImage(part.ImageURL.URL)
			if err != nil {
				return nil, err
			}
			if detail := part.ImageURL.Detail; detail != "" && detail != "auto" {
				t.warn("image_url.detail")
			}
			content = append(content, image)
		default:
			return nil, fmt.Errorf("a part of the type %.64q is not supported, only text and image_url", part.Type)
		}
	}
	return content, nil
}

// decodeImage takes only data URLs. To fetch any other would lend callers the fleet's network.
func decodeImage(url string) (runtimes.Part, error) {
	rest, isData := strings.CutPrefix(url, "data:")
	mediaType, encoded, isBase64 := strings.Cut(rest, ";base64,")
	if !isData || !isBase64 {
		return runtimes.Part{}, fmt.Errorf("an image must be a data: URL in base64, not %.64q", url)
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return runtimes.Part{}, fmt.Errorf("an image has %w", err)
	}
	image := runtimes.Image(mediaType, data)
	if err := image.Check(); err != nil {
		return runtimes.Part{}, fmt.Errorf("a part %w", err)
	}
	return image, nil
}
