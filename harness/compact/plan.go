// Package compact decides what is left of a conversation that has outgrown its model's window. It
// does no I/O: the harness gets the summary from a model.
package compact

import (
	"slices"

	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/runtimes"
)

// tailMessages is how many of the latest messages are kept, if they are small enough.
const tailMessages = 6

const summaryHeading = "[The earlier part of this conversation was replaced by the summary below. " +
	"It may cover work that has already been done on the request that follows.]\n"

// A Plan divides a conversation into what is summarised and what is kept. It never parts a tool call
// from its result, and keeps the newest input whole.
type Plan struct {
	Dropped []runtimes.Message
	kept    []runtimes.Message
	input   journal.Span
}

// NewPlan keeps, besides the input, as many of the latest exchanges as fit in the given tokens. It
// keeps the run's last exchange in any case, with its results cut if they are larger than most.
func NewPlan(c *journal.Conversation, keep, most int) *Plan {
	messages, input := c.Messages, c.Input
	for input.Start > 0 && messages[input.Start].Role == runtimes.RoleTool { // the results of a caller's tools
		input.Start--
	}
	needed := len(messages)
	for i := input.End; i < len(messages); i++ {
		if messages[i].Role == runtimes.RoleAssistant {
			needed = i
		}
	}
	tail, tokens, count := needed, gate.Tokens(messages[needed:]...), len(messages)-needed
	for i := needed - 1; i > 0; i-- { // the first is the last summary, or else too old to keep alone
		if i < input.Start || i >= input.End {
			tokens, count = tokens+gate.Tokens(messages[i]), count+1
		}
		if tokens > keep || count > tailMessages {
			break
		}
		if messages[i].Role != runtimes.RoleTool {
			tail = i
		}
	}

	start, end := min(tail, input.Start), max(tail, input.End)
	p := &Plan{
		Dropped: slices.Concat(messages[:start], messages[input.End:end]),
		kept:    slices.Concat(messages[start:input.End], messages[end:]),
		input:   journal.Span{Start: input.Start - start, End: input.End - start},
	}
	cutResults(p.kept[p.input.End:], most)
	return p
}

// Tokens estimates what is kept.
func (p *Plan) Tokens() int { return gate.Tokens(p.kept...) }

// Compaction returns the conversation that is left, given a summary of what was dropped.
func (p *Plan) Compaction(summary string) *journal.Compaction {
	c := &journal.Compaction{Messages: p.kept, Input: p.input}
	if len(p.Dropped) > 0 {
		first := runtimes.Message{Role: runtimes.RoleUser, Content: runtimes.Text(summaryHeading + summary)}
		c.Messages, c.Input = slices.Insert(c.Messages, 0, first), journal.Span{Start: p.input.Start + 1, End: p.input.End + 1}
	}
	c.Tokens = gate.Tokens(c.Messages...)
	return c
}

// cutResults shortens the longest tool results, in place, until the messages fit in so many tokens.
func cutResults(messages []runtimes.Message, tokens int) {
	if gate.Tokens(messages...) <= tokens {
		return
	}
	var results []*runtimes.Message
	var sizes []int
	for i := range messages {
		if m := &messages[i]; m.Role == runtimes.RoleTool {
			results, sizes = append(results, m), append(sizes, len(describe(m.Content)))
		} else {
			tokens -= gate.Tokens(*m)
		}
	}
	share := fairShare(sizes, tokens*gate.BytesPerToken)
	for _, m := range results {
		m.Content = runtimes.Text(abridge(describe(m.Content), share))
	}
}
