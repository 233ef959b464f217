package openaichat

import (
	"cmp"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A reply gathers chunks into a result.
type reply struct {
	req  *runtimes.Request
	emit func(runtimes.Delta)

	text, reasoning strings.Builder
	calls           calls
	refused         bool
	finish          string
	model           string
	usage           runtimes.Usage
	// size counts the bytes gathered. It grows whenever the reply does.
	size int
}

func (r *reply) add(c *chunk) error {
	r.model = cmp.Or(c.Model, r.model)
	if c.Usage != nil && *c.Usage != (usage{}) {
		r.usage = c.Usage.counts()
	}
	if len(c.Choices) == 0 {
		return nil
	}
	choice := &c.Choices[0] // only one is ever asked for
	if choice.Error.Kind() == '{' {
		return parseServerError(choice.Error)
	}

	d := &choice.Delta
	// Later in a stream, a message only repeats what the deltas said.
	if m := choice.Message; m != nil && r.size == 0 && d.Content == "" {
		d = m
		for i := range d.ToolCalls {
			d.ToolCalls[i].Index = &i
		}
	}
	r.write(&r.reasoning, runtimes.Delta{Text: cmp.Or(d.ReasoningContent, d.Reasoning), Kind: runtimes.DeltaReasoning})
	r.write(&r.text, runtimes.Delta{Text: string(d.Content)})
	r.write(&r.text, runtimes.Delta{Text: d.Refusal})
	r.refused = r.refused || d.Refusal != ""
	for i := range d.ToolCalls {
		r.size += r.calls.add(&d.ToolCalls[i])
		if len(r.calls) > maxCalls {
			return errTooLarge
		}
		if args := d.ToolCalls[i].Function.Arguments; args != "" {
			r.emit(runtimes.Delta{Text: string(args), Kind: runtimes.DeltaToolCall})
		}
	}
	if r.finish == "" {
		r.finish = choice.FinishReason
		r.size += len(r.finish)
	}
	return nil
}

func (r *reply) write(to *strings.Builder, d runtimes.Delta) {
	if d.Text != "" {
		to.WriteString(d.Text)
		r.size += len(d.Text)
		r.emit(d)
	}
}

func (r *reply) result() (*runtimes.Result, error) {
	stop, err := r.stopReason()
	if err != nil {
		return nil, err
	}
	result := &runtimes.Result{
		Message: runtimes.Message{
			Role:      runtimes.RoleAssistant,
			Content:   runtimes.Text(r.text.String()),
			Reasoning: r.reasoning.String(),
		},
		Stop:        stop,
		Model:       r.model,
		ModelSource: runtimes.ModelReported,
		Usage:       r.usage,
	}
	if r.model == "" {
		result.Model, result.ModelSource = r.req.Model, runtimes.ModelConfigured
	}
	if stop == runtimes.StopToolCalls {
		if result.Message.ToolCalls, err = r.calls.finish(len(r.req.Messages)); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// stopReason goes by what the reply holds, since servers say "stop" after tool calls, and
// "tool_calls" after none or after half of one.
func (r *reply) stopReason() (runtimes.StopReason, error) {
	switch r.finish {
	case "length", "max_tokens", "model_length":
		return runtimes.StopLength, nil
	case "content_filter":
		return runtimes.StopRefusal, nil
	case "error", "abort", "network_error", "insufficient_system_resource":
		return "", &serverError{inReply: true, message: "finish_reason is " + r.finish}
	case "":
		// The response ended in good order but gave no reason. Believe it if the reply looks whole.
		if r.text.Len() == 0 && len(r.calls) == 0 || r.calls.endsOpen() {
			return "", errCutShort
		}
	}
	limit := r.req.MaxOutputTokens
	switch {
	case r.refused:
		return runtimes.StopRefusal, nil
	case len(r.calls) == 0:
		return runtimes.StopEnd, nil
	case limit > 0 && r.usage.Output >= limit && r.calls.endsOpen():
		return runtimes.StopLength, nil
	}
	// Arguments that are broken for another reason are the model's mistake, for it to be told of.
	return runtimes.StopToolCalls, nil
}

func validText(b []byte) string { return strings.ToValidUTF8(string(b), "\uFFFD") }
