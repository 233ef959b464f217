package openairesponses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// A decoder hears everything up to three times: in deltas, when an item is done, and in the closing
// response. Servers leave out any of these, so it takes each part from the first that has it.
type decoder struct {
	reply *httpapi.Reply
	event event // reused

	text, reasoning progress
	itemIDs         []string // of the reply's calls
}

// progress is how far the items of one type have been heard.
type progress struct {
	streaming bool // the current one has had deltas
	done      int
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
	case "output_text.delta":
		d.text.streaming = true
		d.reply.Say(string(e.Delta))
	case "refusal.delta":
		d.text.streaming = true
		d.reply.Refuse(string(e.Delta))
	case "reasoning_summary_text.delta", "reasoning_text.delta", "reasoning.delta":
		d.reasoning.streaming = true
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
	switch it.Type {
	case "function_call":
		return d.endCall(index, it)
	case "message":
		if d.text.end() {
			for _, p := range it.Content {
				d.reply.Say(p.Text)
				d.reply.Refuse(p.Refusal)
			}
		}
	case "reasoning":
		if d.reasoning.end() {
			var texts []string
			for _, p := range slices.Concat(it.Summary, it.Content) {
				texts = append(texts, p.Text)
			}
			d.reply.Think(strings.Join(texts, "\n\n"))
		}
		// A summary alone refers to reasoning that was not stored.
		if it.Encrypted != "" || len(it.Content) > 0 {
			return httpapi.Keep(d.reply, thought{it.Type, it.ID, it.Summary, it.Content, it.Encrypted})
		}
	}
	return nil
}

// end counts an item as done, and reports whether its text is yet to be heard.
func (p *progress) end() (unheard bool) {
	unheard, p.streaming = !p.streaming, false
	p.done++
	return unheard
}

func (d *decoder) finish(r *response) error {
	d.reply.Model = r.Model
	if r.Usage != nil {
		d.reply.Usage = r.Usage.tokens().Usage()
		d.reply.ReportCost(r.Usage.Cost)
	}
	switch reason := r.Incomplete.Reason; {
	case httpapi.IsError(r.Error):
		return httpapi.ParseError(r.Error)
	case r.Status == "failed" || r.Status == "cancelled":
		return httpapi.ParseError([]byte("the response's status is " + r.Status))
	case r.Status == "completed" && d.reply.AtLimit() && len(d.reply.Calls) == 0: // llama.cpp never says incomplete
		d.reply.Finish(runtimes.StopLength)
	case r.Status == "completed":
		d.reply.Finish(runtimes.StopEnd)
	case reason == "max_output_tokens" || reason == "max_tokens":
		d.reply.Finish(runtimes.StopLength)
	case reason == "content_filter":
		d.reply.Finish(runtimes.StopRefusal)
	default:
		return httpapi.UnknownStop(r.Status + " " + reason)
	}
	return d.addUnheard(r.Output)
}

// addUnheard goes by position among the items of a type, since proxies change IDs between events.
func (d *decoder) addUnheard(output []item) error {
	heard := map[string]int{"message": d.text.done, "reasoning": d.reasoning.done}
	calls := 0
	for i := range output {
		var err error
		switch it := &output[i]; {
		case it.Type == "function_call" && calls < len(d.reply.Calls):
			d.settle(d.reply.Calls[calls], it)
			calls++
		case it.Type == "function_call":
			err = d.addCall(nil, it)
			calls++
		case heard[it.Type] > 0:
			heard[it.Type]--
		default:
			err = d.endItem(nil, it)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
