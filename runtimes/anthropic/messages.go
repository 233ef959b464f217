package anthropic

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

type turn struct {
	Role    runtimes.Role `json:"role"`
	Content []block       `json:"content"`
}

// A block is a part of a turn. Its type says which of the fields it has.
type block struct {
	Type      string         `json:"type,omitzero"`
	Text      string         `json:"text,omitzero"`
	Source    *image         `json:"source,omitzero"`
	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"`
	ToolUseID string         `json:"tool_use_id,omitzero"`
	Content   []block        `json:"content,omitzero"`
	IsError   bool           `json:"is_error,omitzero"`
	Cache     cacheControl   `json:"cache_control,omitzero"`
	// Thought is a whole block of thinking, as it was received.
	Thought jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only the older JSON package
}

type image struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// conversation puts messages in the only shape that the API takes: system text apart, and turns
// that alternate, are never empty, and begin and end with the user's.
func conversation(req *httpapi.Draft) (system []block, turns []turn) {
	var instructions []string
	add := func(role runtimes.Role, blocks []block) {
		if n := len(turns); n > 0 && turns[n-1].Role == role {
			turns[n-1].Content = append(turns[n-1].Content, blocks...)
		} else if len(blocks) > 0 {
			turns = append(turns, turn{role, blocks})
		}
	}
	messages := req.WithPlainIDs()
	for i := range messages {
		switch m := &messages[i]; m.Role {
		case runtimes.RoleSystem:
			instructions = append(instructions, m.Content.String())
		case runtimes.RoleAssistant:
			add(runtimes.RoleAssistant, assistantBlocks(req, m))
		case runtimes.RoleTool:
			add(runtimes.RoleUser, []block{{Type: "tool_result", ToolUseID: m.ToolCallID, Content: contentBlocks(m.Content), IsError: m.IsError}})
			resultFirst(turns[len(turns)-1].Content)
		default:
			add(runtimes.RoleUser, contentBlocks(m.Content))
		}
	}
	if len(turns) == 0 || turns[0].Role != runtimes.RoleUser {
		turns = slices.Insert(turns, 0, turn{runtimes.RoleUser, appendText(nil, "Begin.")})
	}
	if turns[len(turns)-1].Role != runtimes.RoleUser {
		add(runtimes.RoleUser, appendText(nil, "Continue."))
	}
	return appendText(nil, strings.Join(instructions, "\n\n")), turns
}

// resultFirst moves the last block, a tool's result, ahead of whatever the user said meanwhile.
func resultFirst(blocks []block) {
	for i := len(blocks) - 1; i > 0 && blocks[i-1].Type != "tool_result"; i-- {
		blocks[i-1], blocks[i] = blocks[i], blocks[i-1]
	}
}

func assistantBlocks(req *httpapi.Draft, m *runtimes.Message) (blocks []block) {
	for piece := range req.Pieces(m) {
		switch {
		case piece.Call != nil:
			blocks = append(blocks, block{Type: "tool_use", ID: piece.Call.ID, Name: piece.Call.Name, Input: httpapi.Args(piece.Call)})
		case piece.Thought != nil:
			blocks = append(blocks, block{Thought: piece.Thought})
		default:
			blocks = appendText(blocks, piece.Text)
		}
	}
	for len(blocks) > 0 && blocks[len(blocks)-1].Thought != nil { // only blank text followed it
		blocks = blocks[:len(blocks)-1]
	}
	return blocks
}

func contentBlocks(content runtimes.Content) (blocks []block) {
	for _, part := range content {
		if part.Type == runtimes.PartImage {
			blocks = append(blocks, block{Type: "image", Source: &image{"base64", part.MediaType, part.Data}})
		} else {
			blocks = appendText(blocks, part.Text)
		}
	}
	return blocks
}

// appendText leaves out blank text, which the API refuses.
func appendText(blocks []block, text string) []block {
	if strings.TrimSpace(text) == "" {
		return blocks
	}
	return append(blocks, block{Type: "text", Text: text})
}
