package httpapi

import (
	"iter"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A thought is a block of reasoning in its provider's form, and how much of the message came before
// it. A signature holds only if the blocks go back unchanged and in their places. A list of
// thoughts is the [runtimes.Message.Opaque] of these runtimes.
type thought struct {
	Block jsontext.Value `json:"block"`
	Text  int            `json:"text,omitzero"`
	Calls int            `json:"calls,omitzero"`
}

// Keep stores a block of reasoning, to go back with the message at the place that it has reached.
func Keep[T any](r *Reply, block T) error {
	return KeepAt(r, r.Here(), block)
}

// A Place is a point in a reply. The zero value is its start.
type Place struct{ text, calls int }

// Here returns the place that the reply has reached.
func (r *Reply) Here() Place { return Place{r.text.Len(), len(r.Calls)} }

// KeepAt is [Keep] for a block that was completed only after its place had passed.
func KeepAt[T any](r *Reply, at Place, block T) error {
	data, err := json.Marshal(block, Lenient)
	r.thoughts = append(r.thoughts, thought{Block: data, Text: at.text, Calls: at.calls})
	r.Grew(len(data))
	return err
}

func (r *Reply) opaque() (string, error) {
	if len(r.thoughts) == 0 {
		return "", nil
	}
	data, err := json.Marshal(r.thoughts, Lenient)
	return string(data), err
}

// thoughtsOf returns none unless the message was written by the model that is now being called.
func (d *Draft) thoughtsOf(m *runtimes.Message) (thoughts []thought) {
	if m.Origin != d.Origin || m.Opaque == "" || json.Unmarshal([]byte(m.Opaque), &thoughts) != nil {
		return nil
	}
	return thoughts
}

// Thoughts returns the blocks of reasoning that may go back with a message.
func (d *Draft) Thoughts(m *runtimes.Message) (blocks []jsontext.Value) {
	for _, t := range d.thoughtsOf(m) {
		if len(t.Block) > 0 {
			blocks = append(blocks, t.Block)
		}
	}
	return blocks
}

// A Piece is a part of an assistant's message. Exactly one of its fields is set.
type Piece struct {
	Thought jsontext.Value
	Text    string
	Call    *runtimes.ToolCall
}

// Pieces yields an assistant's message in the order that it was written. It leaves out reasoning
// that led to nothing, which providers refuse.
func (d *Draft) Pieces(m *runtimes.Message) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		text := m.Content.String()
		var said, called int
		upTo := func(t thought) bool {
			end := max(t.Text, said)
			if end >= len(text) || !utf8.RuneStart(text[end]) { // the text may have been edited since
				end = len(text)
			}
			if end > said && !yield(Piece{Text: text[said:end]}) {
				return false
			}
			for said = end; called < min(t.Calls, len(m.ToolCalls)); called++ {
				if !yield(Piece{Call: &m.ToolCalls[called]}) {
					return false
				}
			}
			return true
		}
		for _, t := range d.thoughtsOf(m) {
			if !upTo(t) || said == len(text) && called == len(m.ToolCalls) {
				return
			}
			if len(t.Block) > 0 && !yield(Piece{Thought: t.Block}) {
				return
			}
		}
		upTo(thought{Text: len(text), Calls: len(m.ToolCalls)})
	}
}
