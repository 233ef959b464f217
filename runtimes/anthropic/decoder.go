package anthropic

import (
	"cmp"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

type decoder struct {
	reply  *httpapi.Reply
	event  event // reused
	usage  usage
	reason string

	// calls are the tool calls by the index of their block. Some servers interleave them.
	calls map[int]*call
	// The block of thinking that is being streamed.
	thinking, signature strings.Builder
}

type call struct {
	*httpapi.Call
	// input came with the start of the block. It stands unless arguments are streamed.
	input string
}

func (d *decoder) Event(data []byte) error {
	d.event = event{}
	e := &d.event
	if err := httpapi.Unmarshal(data, e); err != nil {
		return err
	}
	switch {
	case e.Type == "error" || httpapi.IsError(e.Error):
		return httpapi.ParseError(data)
	case e.Type == "":
		return httpapi.Foreign(data)
	case e.Type == "message_start" && !d.reply.Empty():
		return httpapi.Garbled("a second message began inside the first")
	case e.Type == "message_start" && e.Message != nil:
		return d.addMessage(e.Message)
	case e.Type == "content_block_start" && e.Block != nil:
		return d.startBlock(e.Index, e.Block)
	case e.Type == "content_block_delta":
		d.think(e.Delta.Thinking, e.Delta.Signature)
		d.reply.Say(e.Delta.Text)
		// Arguments with no call are those of a tool that the server runs itself.
		if c := d.calls[e.Index]; c != nil {
			d.reply.AddArgs(c.Call, e.Delta.PartialJSON)
		}
	case e.Type == "content_block_stop":
		return d.endThought()
	case e.Type == "message_delta":
		d.reason = cmp.Or(e.Delta.StopReason, d.reason)
		d.addUsage(e.Usage)
	case e.Type == "message_stop":
		return cmp.Or(d.finish(), httpapi.ErrDone)
	}
	return nil
}

func (d *decoder) Document(data []byte) error {
	var m message
	if err := httpapi.Unmarshal(data, &m); err != nil {
		return err
	}
	if m.StopReason == "" {
		return httpapi.Foreign(data)
	}
	if err := d.addMessage(&m); err != nil {
		return err
	}
	return d.finish()
}

func (d *decoder) addMessage(m *message) error {
	d.reply.Model, d.reason = m.Model, m.StopReason
	d.addUsage(m.Usage)
	for i := range m.Content {
		if err := d.startBlock(i, &m.Content[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) startBlock(index int, b *replyBlock) error {
	if err := d.endThought(); err != nil {
		return err
	}
	switch b.Type {
	case "text":
		d.reply.Say(b.Text)
	case "thinking":
		d.think(b.Thinking, b.Signature)
	case "redacted_thinking":
		return httpapi.Keep(d.reply, thought{Type: b.Type, Data: b.Data})
	case "tool_use":
		started, err := d.reply.StartCall(index, string(b.ID), b.Name)
		if err != nil {
			return err
		}
		if d.calls == nil {
			d.calls = map[int]*call{}
		}
		d.endCall(d.calls[index]) // for a server that gives every block the same index
		d.calls[index] = &call{started, string(b.Input)}
		d.reply.Grew(len(b.Input))
	}
	return nil
}

func (d *decoder) endCall(c *call) {
	if c != nil && len(c.Args) == 0 && c.input != "{}" {
		d.reply.AddArgs(c.Call, c.input)
	}
}

func (d *decoder) think(text, signature string) {
	d.reply.Think(text)
	d.thinking.WriteString(text)
	d.signature.WriteString(signature)
	d.reply.Grew(len(signature))
}

// endThought keeps a block of thinking only if it is signed, as no other may go back.
func (d *decoder) endThought() error {
	block := thought{Type: "thinking", Thinking: new(d.thinking.String()), Signature: d.signature.String()}
	d.thinking.Reset()
	d.signature.Reset()
	if block.Signature == "" {
		return nil
	}
	return httpapi.Keep(d.reply, block)
}

func (d *decoder) addUsage(u *usage) {
	if u == nil {
		return
	}
	total := &d.usage
	total.Input, total.Output = cmp.Or(u.Input, total.Input), cmp.Or(u.Output, total.Output)
	total.CacheRead, total.CacheWrite = cmp.Or(u.CacheRead, total.CacheRead), cmp.Or(u.CacheWrite, total.CacheWrite)
	total.Details = cmp.Or(u.Details, total.Details)
	d.reply.Usage = httpapi.Tokens{
		Prompt:    max(total.Input, 0) + max(total.CacheRead, 0) + max(total.CacheWrite, 0),
		CacheRead: total.CacheRead, CacheWrite: total.CacheWrite,
		Output: total.Output, Reasoning: total.Details.Thinking,
	}.Usage()
	d.reply.ReportCost(u.Cost)
}

func (d *decoder) finish() error {
	for _, c := range d.reply.Calls {
		d.endCall(d.calls[c.Index])
	}
	switch d.reason {
	case "end_turn", "stop_sequence":
		d.reply.Finish(runtimes.StopEnd)
	case "tool_use":
		d.reply.Finish(runtimes.StopToolCalls)
	case "max_tokens", "model_context_window_exceeded":
		d.reply.Finish(runtimes.StopLength)
	case "refusal":
		d.reply.Finish(runtimes.StopRefusal)
	case "":
		return httpapi.Garbled("the message has no stop reason")
	default: // such as pause_turn, which only the server's own tools bring about
		return httpapi.UnknownStop(d.reason)
	}
	return nil
}
