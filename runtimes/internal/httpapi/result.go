package httpapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/receipt"
)

// result judges a reply that has ended.
func (r *Reply) result() (*runtimes.Result, error) {
	if r.stop == "" {
		return nil, errCutShort
	}
	result := &runtimes.Result{
		Message: runtimes.Message{
			Role:      runtimes.RoleAssistant,
			Content:   runtimes.Text(r.text.String()),
			Reasoning: r.reasoning.String(),
		},
		Stop:     r.stopReason(),
		Model:    r.Model,
		Usage:    r.Usage,
		CostUSD:  r.CostUSD,
		Warnings: r.draft.warnings,
	}
	receipt.Settle(result, r.draft.Model, r.draft.MaxOutputTokens)
	m := &result.Message
	var err error
	if result.Stop == runtimes.StopToolCalls {
		if m.ToolCalls, err = r.toolCalls(); err != nil {
			return nil, err
		}
	}
	if m.Opaque, err = r.opaque(); err != nil {
		return nil, err
	}
	signed := slices.ContainsFunc(m.ToolCalls, func(c runtimes.ToolCall) bool { return c.Opaque != "" })
	if signed || m.Opaque != "" || m.Reasoning != "" {
		m.Origin = r.draft.Origin
	}
	if !obeys(result, r.draft.ToolChoice) {
		return nil, retryable(runtimes.Failf(runtimes.RuntimeFailure, "the reply ignores the tool choice; check that the server supports it"))
	}
	return result, r.draft.CheckOutput(result)
}

// stopReason goes by what the reply holds, since servers say "stop" after tool calls, and
// "tool_calls" after none or after half of one.
func (r *Reply) stopReason() runtimes.StopReason {
	switch {
	case r.stop != runtimes.StopEnd:
		return r.stop
	case r.refused:
		return runtimes.StopRefusal
	case len(r.Calls) == 0:
		return runtimes.StopEnd
	case r.AtLimit() && r.endsOpen():
		return runtimes.StopLength
	}
	// Arguments that are broken for another reason are the model's mistake, for it to be told of.
	return runtimes.StopToolCalls
}

// AtLimit reports whether the reply has used all of its output limit.
func (r *Reply) AtLimit() bool {
	return r.draft.MaxOutputTokens > 0 && r.Usage.Output >= r.draft.MaxOutputTokens
}

func (r *Reply) looksWhole() bool { return (r.text.Len() > 0 || len(r.Calls) > 0) && !r.endsOpen() }

// endsOpen reports whether the last call lacks whole arguments.
func (r *Reply) endsOpen() bool { return len(r.Calls) > 0 && !IsObject(r.Calls[len(r.Calls)-1].Args) }

// toolCalls replaces a missing or repeated ID with one made from the reply's position in the
// conversation, so that the same exchange always gives the same IDs.
func (r *Reply) toolCalls() ([]runtimes.ToolCall, error) {
	out := make([]runtimes.ToolCall, 0, len(r.Calls))
	for i, c := range r.Calls {
		if c.Name == "" {
			return nil, Garbled("a tool call has no name")
		}
		id := c.ID
		taken := func(other runtimes.ToolCall) bool { return other.ID == id }
		for n := i; id == "" || slices.ContainsFunc(out, taken); n++ {
			id = fmt.Sprintf("call_%d_%d", len(r.draft.Messages), n)
		}
		args := string(c.Args)
		if trimmed := strings.TrimSpace(args); trimmed == "" || trimmed == "null" {
			args = "{}"
		}
		out = append(out, runtimes.ToolCall{ID: id, Name: c.Name, Args: args, Opaque: c.Opaque})
	}
	return out, nil
}

// obeys reports whether a reply keeps to the tool choice, which some servers accept and ignore.
func obeys(result *runtimes.Result, choice runtimes.ToolChoice) bool {
	if result.Stop == runtimes.StopEnd {
		return !choice.Forced()
	}
	return !slices.ContainsFunc(result.Message.ToolCalls, func(c runtimes.ToolCall) bool {
		return choice.Mode == runtimes.ChooseNone || choice.Mode == runtimes.ChooseTool && c.Name != choice.Name
	})
}
