package journal

import (
	"slices"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// AppendMessages appends what the record adds to its session's conversation.
func (r *Record) AppendMessages(messages []runtimes.Message) []runtimes.Message {
	switch {
	case r.Input != nil:
		for _, m := range r.Input {
			messages = append(messages, runtimes.Message{Role: m.Role, Content: m.Content})
		}
	case r.CallEnd != nil && r.CallEnd.Result != nil:
		// Providers refuse an empty message, which would ruin the session for good.
		if m := r.CallEnd.Result.Message; len(m.Content) > 0 || len(m.ToolCalls) > 0 {
			messages = append(messages, m)
		}
	case r.CallEnd != nil && r.CallEnd.Partial != "":
		messages = append(messages, assistant(r.CallEnd.Partial))
	case r.ToolEnd != nil:
		messages = append(messages, runtimes.Message{
			Role:       runtimes.RoleTool,
			Content:    append(runtimes.Text(r.ToolEnd.Text), r.ToolEnd.Images...),
			ToolCallID: r.ToolEnd.ID,
			IsError:    r.ToolEnd.Failed,
		})
	case r.End != nil && r.End.Text != "":
		messages = append(messages, assistant(r.End.Text))
	}
	return messages
}

func assistant(text string) runtimes.Message {
	return runtimes.Message{Role: runtimes.RoleAssistant, Content: runtimes.Text(text)}
}

// A conversation is what the model is shown of a session.
type conversation struct {
	messages []runtimes.Message
	// inputStart and inputEnd bound the latest run's input.
	inputStart, inputEnd int
}

func (c *conversation) apply(r *Record) {
	before := len(c.messages)
	c.messages = r.AppendMessages(c.messages)
	switch {
	case r.Input != nil:
		c.inputStart, c.inputEnd = before, len(c.messages)
	case r.End != nil && r.End.Reason.Kind == flow.ReasonFailed && len(c.messages) == c.inputEnd:
		// An input that failed unanswered is forgotten. If it was too long it would fail every later
		// run, and if a contract denied it, a later run must not send it after all.
		c.messages = slices.Clip(c.messages[:c.inputStart])
	}
}
