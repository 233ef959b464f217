package httpapi

import (
	"slices"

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
// "tool_calls" after half of one.
func (r *Reply) stopReason() runtimes.StopReason {
	switch {
	case !ordinary(r.stop):
		return r.stop
	case r.refused:
		return runtimes.StopRefusal
	case len(r.Calls) == 0:
		return r.stop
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

// inferStop finishes a reply that came with no stop reason, if something else shows how it ended.
// For streamed text [DONE] does not: a proxy sends that when its upstream breaks off, too.
func (r *Reply) inferStop(document bool) {
	switch {
	case len(r.Calls) > 0 && !r.endsOpen():
		r.Finish(runtimes.StopToolCalls)
	case r.AtLimit():
		r.Finish(runtimes.StopLength)
	case document && len(r.Calls) == 0 && r.text.Len() > 0:
		r.Finish(runtimes.StopEnd)
	}
}

// endsOpen reports whether the last call lacks whole arguments.
func (r *Reply) endsOpen() bool { return len(r.Calls) > 0 && !IsObject(r.Calls[len(r.Calls)-1].Args) }

// obeys reports whether a reply keeps to the tool choice, which some servers accept and ignore.
func obeys(result *runtimes.Result, choice runtimes.ToolChoice) bool {
	if result.Stop == runtimes.StopEnd {
		return !choice.Forced()
	}
	return !slices.ContainsFunc(result.Message.ToolCalls, func(c runtimes.ToolCall) bool {
		return choice.Mode == runtimes.ChooseNone || choice.Mode == runtimes.ChooseTool && c.Name != choice.Name
	})
}
