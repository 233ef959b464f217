package openairesponses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// A decoder hears everything up to three times: in deltas, when an item is done, and in the closing
// response. Servers leave out any of these, so each may add to the one before.
type decoder struct {
	reply *httpapi.Reply
	event event // reused

	messages   []*utterance
	speaking   *utterance // the last to have had text
	thoughts   []placedThought
	thinking   bool     // the current reasoning item has had deltas
	itemIDs    []string // of the reply's calls
	incomplete bool     // some item is, by its own status
}

func (d *decoder) Event(data []byte) error {
	d.event = event{}
	e := &d.event
	if err := httpapi.Unmarshal(data, e); err != nil {
		return err
	}
	if e.Type == "error" || httpapi.IsError(e.Error) {
		return httpapi.ParseError(data)
	}
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "":
		return httpapi.Foreign(data)
	case "output_text.delta", "refusal.delta":
		return d.addText(e, kind == "refusal.delta")
	case "output_text.done", "refusal.done":
		return d.endPart(e)
	case "reasoning_summary_text.delta", "reasoning_text.delta", "reasoning.delta":
		d.thinking = true
		d.reply.Think(string(e.Delta))
	case "reasoning_summary_part.added":
		if e.SummaryIndex > 0 {
			d.reply.Think("\n\n")
		}
	case "function_call_arguments.delta", "function_call_arguments.done":
		return d.addArguments(e)
	case "output_item.added":
		if e.Item != nil && e.Item.Type == "function_call" {
			_, err := d.startCall(e.OutputIndex, e.Item)
			return err
		}
	case "output_item.done":
		if e.Item != nil {
			return d.endItem(e.OutputIndex, e.Item)
		}
	case "completed", "incomplete", "failed":
		r := cmp.Or(e.Response, &response{})
		if kind != "completed" || r.Status == "" { // some servers close every response as completed
			r.Status = kind
		}
		return cmp.Or(d.finish(r), httpapi.ErrDone)
	}
	return nil
}

func (d *decoder) Document(data []byte) error {
	var r response
	if err := httpapi.Unmarshal(data, &r); err != nil {
		return err
	}
	if r.Output == nil && r.Model == "" {
		return httpapi.Foreign(data)
	}
	return d.finish(&r)
}

func (d *decoder) endItem(index *int, it *item) error {
	d.incomplete = d.incomplete || it.Status == "incomplete"
	switch it.Type {
	case "function_call":
		return d.endCall(index, it)
	case "message":
		return d.endMessage(index, it)
	case "reasoning":
		d.endReasoning(d.reply.Here(), it)
	}
	return nil
}

func (d *decoder) finish(r *response) error {
	d.reply.Model = r.Model
	if r.Usage != nil {
		d.reply.Usage = r.Usage.tokens().Usage()
		d.reply.ReportCost(r.Usage.Cost)
	}
	d.incomplete = d.incomplete || slices.ContainsFunc(r.Output, func(it item) bool { return it.Status == "incomplete" })
	switch reason := r.Incomplete.Reason; {
	case httpapi.IsError(r.Error):
		return httpapi.ParseError(r.Error)
	case r.Status == "failed" || r.Status == "cancelled":
		return httpapi.ParseError([]byte("the response's status is " + r.Status))
	case r.Status == "completed" && d.reply.AtLimit() && (d.incomplete || len(d.reply.Calls) == 0): // llama.cpp never says incomplete
		d.reply.Finish(runtimes.StopLength)
	case r.Status == "completed" && d.incomplete:
		return httpapi.Garbled("a completed response has an incomplete item")
	case r.Status == "completed":
		d.reply.Finish(runtimes.StopEnd)
	case reason == "max_output_tokens" || reason == "max_tokens":
		d.reply.Finish(runtimes.StopLength)
	case reason == "content_filter":
		d.reply.Finish(runtimes.StopRefusal)
	default:
		return httpapi.UnknownStop(r.Status + " " + reason)
	}
	return cmp.Or(d.addUnheard(r.Output), d.keepThoughts())
}

// addUnheard goes by position among the items of a type, since proxies change IDs between events.
func (d *decoder) addUnheard(output []item) error {
	var calls, messages, thoughts int
	for i := range output {
		var err error
		switch it := &output[i]; it.Type {
		case "function_call":
			if calls < len(d.reply.Calls) {
				d.settle(d.reply.Calls[calls], it)
			} else {
				err = d.addCall(nil, it)
			}
			calls++
		case "message":
			err = d.closeMessage(messages, it)
			messages++
		case "reasoning":
			d.closeReasoning(thoughts, calls+messages == 0, it)
			thoughts++
		}
		if err != nil {
			return err
		}
	}
	return nil
}
