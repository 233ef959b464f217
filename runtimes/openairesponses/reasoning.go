package openairesponses

import (
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// A placedThought is held until the response closes, which may be the first to give its encrypted content.
type placedThought struct {
	thought
	at httpapi.Place
}

func (d *decoder) endReasoning(at httpapi.Place, it *item) {
	const overhead = 64 // so that empty items and parts count towards the bound on a reply
	size := overhead + len(it.ID) + len(it.Encrypted)
	var texts []string
	for _, p := range slices.Concat(it.Summary, it.Content) {
		texts = append(texts, p.Text)
		size += overhead + len(p.Type) + len(p.Text) + len(p.Refusal)
	}
	if !d.thinking {
		d.reply.Think(strings.Join(texts, "\n\n"))
	}
	d.thinking = false
	d.thoughts = append(d.thoughts, placedThought{it.thought(), at})
	d.reply.Grew(size)
}

// closeReasoning takes the nth reasoning item of the closing response, which leads if no message or
// call comes before it.
func (d *decoder) closeReasoning(n int, leads bool, it *item) {
	switch {
	case n < len(d.thoughts):
		if held := &d.thoughts[n]; held.Encrypted == "" && it.Encrypted != "" {
			held.thought = it.thought() // whole, since the content is bound to the item's ID
		}
	case leads:
		d.endReasoning(httpapi.Place{}, it)
	default:
		d.endReasoning(d.reply.Here(), it)
	}
}

func (d *decoder) keepThoughts() error {
	for _, t := range d.thoughts {
		if t.Encrypted == "" && len(t.Content) == 0 {
			continue // a summary alone refers to reasoning that was not stored
		}
		if err := httpapi.KeepAt(d.reply, t.at, t.thought); err != nil {
			return err
		}
	}
	return nil
}

func (it *item) thought() thought {
	return thought{it.Type, it.ID, it.Summary, it.Content, it.Encrypted}
}
