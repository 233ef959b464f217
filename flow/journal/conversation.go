package journal

import (
	"slices"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Conversation is what the model is shown of a session.
type Conversation struct {
	Messages []runtimes.Message
	// Input bounds the latest run's input.
	Input Span
	// Answered means that the model has written something since that input.
	Answered bool
	// Reported is how many tokens a provider last counted in the first ReportedAt messages and the
	// rest of their prompt.
	Reported, ReportedAt int
	// Excerpts means that some result was too large to be shown whole.
	Excerpts bool

	transcriber Transcriber
	// before is the conversation as it was without the input, until that is answered.
	before *Conversation
}

func (c *Conversation) apply(r *Record) {
	if r.Input != nil {
		before := *c
		before.Messages, before.transcriber.open, before.before = slices.Clip(c.Messages), slices.Clone(c.transcriber.open), nil
		c.before, c.Answered = &before, false
	}
	had := len(c.Messages)
	c.Messages = c.transcriber.Append(c.Messages, r)
	switch {
	case r.Input != nil:
		c.Input = Span{had, len(c.Messages)}
	case r.CallEnd != nil && len(c.Messages) > had:
		c.before, c.Answered = nil, true
		if reply := r.CallEnd.Result; reply != nil {
			c.Reported, c.ReportedAt = reply.Usage.Total()-reply.Usage.Reasoning, len(c.Messages)
		}
	case r.ToolEnd != nil:
		c.Excerpts = c.Excerpts || r.ToolEnd.Ref != ""
	case r.Compaction != nil:
		c.Messages, c.Input, c.Excerpts = slices.Clip(r.Compaction.Messages), r.Compaction.Input, r.Compaction.Excerpts
		c.Reported, c.ReportedAt, c.transcriber = 0, 0, Transcriber{}
	case r.End != nil && c.before != nil && disowns(r.End.Reason.Kind):
		*c, c.Answered = *c.before, false
	}
}

// disowns reports whether a run that ends this way, unanswered, is forgotten, along with any
// compaction that made room for it. An input that was too long would fail every later run, and one
// that a contract denied must not be sent by a later run after all.
func disowns(kind flow.ReasonKind) bool {
	return kind == flow.ReasonFailed || kind == flow.ReasonContextBudget || kind == flow.ReasonReactiveCompact
}
