package openairesponses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// maxMessages bounds the message items of a reply.
const maxMessages = 1024

// An utterance is what has been heard of one message item.
type utterance struct {
	index *int
	text  strings.Builder
	part  int // where in text the current part begins
	done  bool
}

// utteranceAt returns the unfinished message that an event belongs to, which may be a new one.
func (d *decoder) utteranceAt(index *int) (*utterance, error) {
	for _, u := range slices.Backward(d.messages) {
		if !u.done && (index == nil || u.index == nil || *index == *u.index) {
			return u, nil
		}
	}
	return d.startMessage(index)
}

func (d *decoder) startMessage(index *int) (*utterance, error) {
	if len(d.messages) == maxMessages {
		return nil, httpapi.Garbled("it has too many messages")
	}
	u := &utterance{index: index}
	d.messages = append(d.messages, u)
	return u, nil
}

// say passes text on. What has been passed on cannot be changed, so only the latest message can grow.
func (d *decoder) say(u *utterance, text string, refusal bool) error {
	switch {
	case text == "":
		return nil
	case u == d.speaking:
	case u.text.Len() > 0:
		return httpapi.Garbled("a message went on after the next had begun")
	case d.speaking != nil:
		d.reply.Say("\n\n")
	}
	d.speaking = u
	u.text.WriteString(text)
	if refusal {
		d.reply.Refuse(text)
	} else {
		d.reply.Say(text)
	}
	return nil
}

// complete takes a server's last word on a message's text, from an offset on, and adds what the
// deltas left out.
func (d *decoder) complete(u *utterance, from int, final string, refusal bool) error {
	heard := u.text.String()[from:]
	if rest, ok := strings.CutPrefix(final, heard); ok {
		return d.say(u, rest, refusal)
	}
	if final == "" || strings.TrimSpace(final) == strings.TrimSpace(heard) {
		return nil
	}
	return httpapi.Garbled("a message differs from its deltas")
}

func (d *decoder) addText(e *event, refusal bool) error {
	u, err := d.utteranceAt(e.OutputIndex)
	if err != nil {
		return err
	}
	return d.say(u, string(e.Delta), refusal)
}

func (d *decoder) endPart(e *event) error {
	u, err := d.utteranceAt(e.OutputIndex)
	if err != nil {
		return err
	}
	err = d.complete(u, u.part, string(cmp.Or(e.Text, e.Refusal)), e.Refusal != "")
	u.part = u.text.Len()
	return err
}

func (d *decoder) endMessage(index *int, it *item) error {
	u, err := d.utteranceAt(index)
	if err != nil {
		return err
	}
	return d.settleMessage(u, it)
}

// closeMessage takes the nth message of the closing response.
func (d *decoder) closeMessage(n int, it *item) error {
	if n == len(d.messages) {
		if _, err := d.startMessage(nil); err != nil {
			return err
		}
	}
	return d.settleMessage(d.messages[n], it)
}

func (d *decoder) settleMessage(u *utterance, it *item) error {
	var final strings.Builder
	refusal := false
	for _, p := range it.Content {
		final.WriteString(p.Text + p.Refusal)
		refusal = refusal || p.Refusal != ""
	}
	u.done = true
	return d.complete(u, 0, final.String(), refusal)
}
