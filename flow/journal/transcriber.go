package journal

import (
	"slices"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Transcriber turns a session's records into its messages. Tool results are stored as they come,
// and it puts them in the order of their calls.
type Transcriber struct {
	// open are the latest reply's calls whose results have not been given out.
	open []openCall
}

type openCall struct {
	id     string
	result *runtimes.Message
}

// Append appends the messages that the next record completes.
func (t *Transcriber) Append(messages []runtimes.Message, r *Record) []runtimes.Message {
	switch {
	case r.Input != nil:
		return t.input(messages, r.Input)
	case r.CallEnd != nil && !r.CallEnd.Aside:
		return t.reply(messages, r.CallEnd)
	case r.ToolEnd != nil:
		content := append(runtimes.Text(r.ToolEnd.Text), r.ToolEnd.Images...)
		t.answer(runtimes.Message{Role: runtimes.RoleTool, Content: content, ToolCallID: r.ToolEnd.ID, IsError: r.ToolEnd.Failed})
		for ; len(t.open) > 0 && t.open[0].result != nil; t.open = t.open[1:] {
			messages = append(messages, *t.open[0].result)
		}
	case r.Steer != nil && len(t.open) == 0:
		return append(messages, runtimes.Message{Role: runtimes.RoleUser, Content: runtimes.Text(r.Steer.Text)})
	case r.End != nil:
		// What stays open is the caller's to answer.
		if messages = t.flush(messages); r.End.Text != "" && len(t.open) == 0 {
			return append(messages, assistant(r.End.Text))
		}
	}
	return messages
}

func (t *Transcriber) reply(messages []runtimes.Message, end *CallEnd) []runtimes.Message {
	if end.Partial != "" {
		return append(messages, assistant(end.Partial))
	}
	// Providers refuse an empty message, which would ruin the session for good.
	if end.Result == nil || blank(&end.Result.Message) {
		return messages
	}
	t.open = make([]openCall, len(end.Result.Message.ToolCalls))
	for i, call := range end.Result.Message.ToolCalls {
		t.open[i].id = call.ID
	}
	return append(messages, end.Result.Message)
}

// input pairs the results that start an input with the calls that the last run handed back.
// Providers refuse a call with no result, and a result with no call.
func (t *Transcriber) input(messages []runtimes.Message, input flow.Input) []runtimes.Message {
	var rest []runtimes.Message
	leading := true
	for _, in := range input {
		m := runtimes.Message{Role: in.Role, Content: in.Content, ToolCalls: in.ToolCalls, ToolCallID: in.ToolCallID}
		switch leading = leading && m.Role == runtimes.RoleTool; {
		case !leading:
			rest = append(rest, m)
		case !t.answer(m):
			content := append(runtimes.Text("The result of the tool call "+m.ToolCallID+":"), m.Content...)
			rest = append(rest, runtimes.Message{Role: runtimes.RoleUser, Content: content})
		}
	}
	for _, call := range t.open {
		t.answer(runtimes.Message{Role: runtimes.RoleTool, Content: runtimes.Text("no result: the caller gave none"), ToolCallID: call.id, IsError: true})
	}
	return append(t.flush(messages), rest...)
}

// answer reports whether a call was waiting for the result.
func (t *Transcriber) answer(result runtimes.Message) bool {
	i := slices.IndexFunc(t.open, func(c openCall) bool { return c.id == result.ToolCallID && c.result == nil })
	if i >= 0 {
		t.open[i].result = &result
	}
	return i >= 0
}

func (t *Transcriber) flush(messages []runtimes.Message) []runtimes.Message {
	t.open = slices.DeleteFunc(t.open, func(c openCall) bool {
		if c.result != nil {
			messages = append(messages, *c.result)
		}
		return c.result != nil
	})
	return messages
}

func assistant(text string) runtimes.Message {
	return runtimes.Message{Role: runtimes.RoleAssistant, Content: runtimes.Text(text)}
}
