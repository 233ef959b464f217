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
	// settledBy is the message after which the turn stays as it is: the one that opens the next, or the last.
	settledBy int
}

// A block is a part of a turn. Its type says which of the fields it has.
type block struct {
	Type      string       `json:"type,omitzero"`
	Text      string       `json:"text,omitzero"`
	Source    *image       `json:"source,omitzero"`
	ID        string       `json:"id,omitzero"`
	Name      string       `json:"name,omitzero"`
	Input     *input       `json:"input,omitzero"`
	ToolUseID string       `json:"tool_use_id,omitzero"`
	Content   []block      `json:"content,omitzero"`
	IsError   bool         `json:"is_error,omitzero"`
	Cache     cacheControl `json:"cache_control,omitzero"`
	// Thought is a whole block of thinking, as it was received.
	Thought jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only the older JSON package
}

// An input is a call's arguments, which are looked at only when their turn is written.
type input runtimes.ToolCall

func (in *input) MarshalJSONTo(enc *jsontext.Encoder) error {
	return enc.WriteValue(httpapi.Args((*runtimes.ToolCall)(in)))
}

type image struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// conversation puts messages in the only shape that the API takes: system text apart, and turns
// that alternate, are never empty, and begin and end with the user's.
func conversation(req *httpapi.Draft, messages []runtimes.Message) (system []block, turns []turn) {
	var instructions []string
	i, last := 0, len(messages)-1
	add := func(role runtimes.Role, blocks []block) {
		if n := len(turns); n > 0 && turns[n-1].Role == role {
			turns[n-1].Content = append(turns[n-1].Content, blocks...)
		} else if len(blocks) > 0 {
			if n == 0 && role != runtimes.RoleUser {
				turns = append(turns, turn{runtimes.RoleUser, appendText(nil, "Begin."), i})
			} else if n > 0 {
				turns[n-1].settledBy = i
			}
			turns = append(turns, turn{role, blocks, last})
		}
	}
	for i = range messages {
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
	if len(turns) == 0 {
		add(runtimes.RoleUser, appendText(nil, "Begin."))
	} else if turns[len(turns)-1].Role != runtimes.RoleUser {
		add(runtimes.RoleUser, appendText(nil, "Continue."))
	}
	return appendText(nil, strings.Join(instructions, "\n\n")), turns
}

// settledBy returns the turns that a message settles.
func settledBy(turns []turn, message int) []turn {
	from := func(message int) int {
		n, _ := slices.BinarySearchFunc(turns, message, func(t turn, message int) int { return t.settledBy - message })
		return n
	}
	return turns[from(message):from(message+1)]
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
			blocks = append(blocks, block{Type: "tool_use", ID: piece.Call.ID, Name: piece.Call.Name, Input: (*input)(piece.Call)})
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
