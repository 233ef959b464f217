package guard

import (
	"cmp"
	"slices"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// ScreenRequest masks all that a request will show a model, in copies of its messages. If any of it
// is blocked, it drops all of it, and returns why.
func ScreenRequest(rules []flow.Guardrail, req *flow.Request) (blocked string, err error) {
	g, err := New(rules)
	if err != nil || g == nil {
		return "", err
	}
	screen := func(text *string, on flow.Surface, check func(flow.Surface, string) Verdict) {
		verdict := check(on, *text)
		if *text = verdict.Text; verdict.Blocked {
			blocked = cmp.Or(blocked, verdict.Reason)
		}
	}
	screen(&req.System, flow.SurfaceInput, g.Check)
	screen(&req.TransientContext, flow.SurfaceInput, g.Check)
	req.Input = slices.Clone(req.Input)
	for i := range req.Input {
		message := &req.Input[i]
		message.Content, message.ToolCalls = slices.Clone(message.Content), slices.Clone(message.ToolCalls)
		for j := range message.Content {
			text := &message.Content[j].Text
			if screen(text, flow.SurfaceInput, g.Check); message.Role == runtimes.RoleTool { // a tool that the caller ran
				screen(text, flow.SurfaceToolResult, g.CheckJSON)
				screen(text, flow.SurfaceToolResult, g.Check)
			}
		}
		for j := range message.ToolCalls {
			screen(&message.ToolCalls[j].Args, flow.SurfaceInput, g.CheckJSON)
		}
	}
	if blocked != "" {
		req.Input, req.System, req.TransientContext = nil, "", ""
	}
	return blocked, nil
}
