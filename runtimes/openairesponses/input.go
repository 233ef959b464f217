package openairesponses

import (
	"encoding/base64"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// An inputItem is a part of the conversation. Its type says which of the fields it has. None has
// the ID that the server gave it, which names something that was not stored.
type inputItem struct {
	Type      string        `json:"type,omitzero"`
	Role      runtimes.Role `json:"role,omitzero"`
	Content   *content      `json:"content,omitzero"`
	CallID    string        `json:"call_id,omitzero"`
	Name      string        `json:"name,omitzero"`
	Arguments string        `json:"arguments,omitzero"`
	Output    *content      `json:"output,omitzero"`
	// Thought is a whole reasoning item, as it was received.
	Thought jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only the older JSON package
}

func itemsOf(req *httpapi.Draft, m *runtimes.Message) (items []inputItem) {
	switch m.Role {
	case runtimes.RoleAssistant:
		for piece := range req.Pieces(m) {
			items = append(items, assistantItem(piece))
		}
		return items
	case runtimes.RoleTool:
		return []inputItem{{Type: "function_call_output", CallID: m.ToolCallID, Output: (*content)(&m.Content)}}
	default:
		return []inputItem{{Type: "message", Role: m.Role, Content: (*content)(&m.Content)}}
	}
}

func assistantItem(piece httpapi.Piece) inputItem {
	switch {
	case piece.Call != nil:
		return inputItem{Type: "function_call", CallID: piece.Call.ID, Name: piece.Call.Name, Arguments: string(httpapi.Args(piece.Call))}
	case piece.Thought != nil:
		return inputItem{Thought: piece.Thought}
	}
	return inputItem{Type: "message", Role: runtimes.RoleAssistant, Content: new(content(runtimes.Text(piece.Text)))}
}

// content is written as a string, unless it has images.
type content runtimes.Content

type inputPart struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitzero"`
	ImageURL string  `json:"image_url,omitzero"`
	Detail   string  `json:"detail,omitzero"`
}

func (c *content) MarshalJSONTo(enc *jsontext.Encoder) error {
	if plain := runtimes.Content(*c); plain.Images() == 0 {
		return enc.WriteToken(jsontext.String(plain.String()))
	}
	parts := make([]inputPart, len(*c))
	for i, part := range *c {
		parts[i] = inputPart{Type: "input_text", Text: &part.Text}
		if part.Type == runtimes.PartImage {
			url := "data:" + part.MediaType + ";base64," + base64.StdEncoding.EncodeToString(part.Data)
			parts[i] = inputPart{Type: "input_image", ImageURL: url, Detail: "auto"}
		}
	}
	return json.MarshalEncode(enc, parts)
}
