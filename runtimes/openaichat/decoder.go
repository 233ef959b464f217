package openaichat

import (
	"cmp"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

type decoder struct {
	reply *httpapi.Reply
	chunk chunk // reused

	// The block of reasoning_details that is being streamed, if it has a type.
	detail        detail
	text, summary strings.Builder
}

func (d *decoder) Document(data []byte) error {
	if err := d.Event(data); err != nil || len(d.chunk.Choices) > 0 {
		return err
	}
	return httpapi.Foreign(data)
}

func (d *decoder) Event(data []byte) error {
	d.chunk = chunk{Choices: d.chunk.Choices[:0]}
	c := &d.chunk
	if err := httpapi.Unmarshal(data, c); err != nil {
		return err
	}
	d.reply.Model = cmp.Or(c.Model, d.reply.Model)
	if u := cmp.Or(c.Usage, c.Groq.Usage); u != nil && u.tokens() != (httpapi.Tokens{}) {
		d.reply.Usage = u.tokens().Usage()
		d.reply.ReportCost(u.Cost)
	}
	switch {
	case c.Object == "error" || httpapi.IsError(c.Error):
		return httpapi.ParseError(data)
	case httpapi.IsError(c.Groq.Error):
		return httpapi.ParseError(c.Groq.Error)
	case len(c.Choices) == 0:
		return nil
	}
	return d.addChoice(&c.Choices[0]) // only one is ever asked for
}

func (d *decoder) addChoice(c *choice) error {
	if httpapi.IsError(c.Error) {
		return httpapi.ParseError(c.Error)
	}
	delta := &c.Delta
	// Later in a stream, a message only repeats what the deltas said.
	if m := c.Message; m != nil && d.reply.Empty() && delta.Content == "" {
		delta = m
		for i := range delta.ToolCalls {
			delta.ToolCalls[i].Index = &i
		}
	}
	d.reply.Think(cmp.Or(delta.ReasoningContent, delta.Reasoning))
	d.reply.Say(string(delta.Content))
	d.reply.Refuse(delta.Refusal)
	for i := range delta.ReasoningDetails {
		if err := d.addDetail(&delta.ReasoningDetails[i]); err != nil {
			return err
		}
	}
	if delta.FunctionCall != nil && len(delta.ToolCalls) == 0 {
		delta.ToolCalls = append(delta.ToolCalls, fragment{Function: *delta.FunctionCall})
	}
	for i := range delta.ToolCalls {
		if err := d.addFragment(&delta.ToolCalls[i]); err != nil {
			return err
		}
	}
	if c.FinishReason == "" {
		return nil
	}
	return cmp.Or(d.keepDetail(), d.finish(c.FinishReason))
}

func (d *decoder) finish(reason string) error {
	// Gemini adds its own word after a colon.
	switch word, _, _ := strings.Cut(strings.ToLower(reason), ":"); word {
	case "tool_calls", "function_call", "tool_call", "tool_use":
		d.reply.Finish(runtimes.StopToolCalls)
	case "stop", "eos", "eos_token", "end", "end_turn", "stop_sequence":
		d.reply.Finish(runtimes.StopEnd)
	case "length", "max_tokens", "model_length":
		d.reply.Finish(runtimes.StopLength)
	case "content_filter", "refusal", "safety", "recitation", "sensitive":
		d.reply.Finish(runtimes.StopRefusal)
	case "error", "abort", "network_error", "insufficient_system_resource":
		return httpapi.ParseError([]byte("finish_reason is " + word))
	case "malformed_function_call", "function_call_filter":
		return httpapi.Garbled("finish_reason is " + word)
	case "null":
	default:
		return httpapi.UnknownStop(reason)
	}
	return nil
}

// addDetail joins the pieces of a block, since its signature is for the whole.
func (d *decoder) addDetail(piece *detail) error {
	open := &d.detail
	if piece.Type != open.Type || piece.Index != open.Index || open.Data != "" || open.Signature != "" {
		if err := d.keepDetail(); err != nil {
			return err
		}
	}
	d.text.WriteString(piece.Text)
	d.summary.WriteString(piece.Summary)
	d.reply.Grew(len(piece.Text) + len(piece.Summary))
	piece.ID, piece.Format = cmp.Or(piece.ID, open.ID), cmp.Or(piece.Format, open.Format)
	*open = *piece
	return nil
}

func (d *decoder) keepDetail() error {
	block := d.detail
	block.Text, block.Summary = d.text.String(), d.summary.String()
	d.detail = detail{}
	d.text.Reset()
	d.summary.Reset()
	if block.Type == "" {
		return nil
	}
	return httpapi.Keep(d.reply, block)
}
