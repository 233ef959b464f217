package guard

import (
	"cmp"
	"slices"

	"github.com/flowfleet/flowfleet/flow"
)

// ScreenRequest masks all that a request will show a model, in copies of its messages. If any of it
// is blocked, it drops all of it, and returns why.
func ScreenRequest(rules []flow.Guardrail, req *flow.Request) (blocked string, err error) {
	g, err := New(rules)
	if err != nil || !g.Covers(flow.SurfaceInput) {
		return "", err
	}
	screen := func(text *string, check func(flow.Surface, string) Verdict) {
		verdict := check(flow.SurfaceInput, *text)
		if *text = verdict.Text; verdict.Blocked {
			blocked = cmp.Or(blocked, verdict.Reason)
		}
	}
	screen(&req.System, g.Check)
	screen(&req.TransientContext, g.Check)
	req.Input = slices.Clone(req.Input)
	for i := range req.Input {
		message := &req.Input[i]
		message.Content, message.ToolCalls = slices.Clone(message.Content), slices.Clone(message.ToolCalls)
		for j := range message.Content {
			screen(&message.Content[j].Text, g.Check)
		}
		for j := range message.ToolCalls {
			screen(&message.ToolCalls[j].Args, g.CheckJSON)
		}
	}
	if blocked != "" {
		req.Input, req.System, req.TransientContext = nil, "", ""
	}
	return blocked, nil
}
