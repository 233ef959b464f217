package harness

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

func instructions(run *flow.Run) string {
	text := run.Instructions()
	if schema := run.Agent.OutputSchema; len(schema) > 0 {
		return strings.TrimLeft(text+"\n\nYour final answer must be JSON that fits this schema, and nothing else:\n"+string(schema), "\n")
	}
	return text
}

// prompt returns the request for the model's next reply.
func (r *Run) prompt(model runtimes.ModelRef) runtimes.Request {
	s, agent := r.state, r.agent
	req := runtimes.Request{
		Messages:        make([]runtimes.Message, 0, len(s.Messages())+3),
		Tools:           r.toolSpecs(),
		ToolChoice:      agent.ToolChoice,
		MaxOutputTokens: agent.MaxOutputTokens,
		Sampling:        agent.Sampling,
		ThinkLevel:      string(agent.ThinkLevel),
		Scratch:         &r.scratch,
	}
	if r.instructions != "" {
		req.Messages = append(req.Messages, runtimes.Message{Role: runtimes.RoleSystem, Content: runtimes.Text(r.instructions)})
	}
	req.Messages = append(req.Messages, s.Messages()...)
	// A reminder rides on the latest result. In the system prompt it would cost the provider's cache.
	if last, reminder := &req.Messages[len(req.Messages)-1], r.reminder(); reminder != "" && last.Role == runtimes.RoleTool {
		last.Content = slices.Concat(last.Content, runtimes.Text(reminder))
	}
	if text := s.Run.Request.TransientContext; text != "" {
		req.Messages = append(req.Messages, userSays(text))
	}

	can := r.deps.Gate.Capabilities(model.Provider)
	if req.ToolChoice.Forced() && s.Iterations > 0 {
		req.ToolChoice = runtimes.ToolChoice{}
		if !can.FreeToolChoice {
			req.ToolChoice.Mode = runtimes.ChooseNone
		}
	}
	// Some servers enforce a schema in a way that leaves no room for a tool call, or for a continuation.
	native := can.StructuredTools == runtimes.Native && can.FreeToolChoice && len(req.Tools) == 0 && s.Streaks.Continuations == 0
	if native && describesObject(agent.OutputSchema) {
		req.OutputSchema, req.KeepUnfit = agent.OutputSchema, true
	}
	return req
}

// reminder warns of a limit that the next turn may reach.
func (r *Run) reminder() string {
	switch s := r.state; {
	case s.Stopping != nil || s.Iterations == 0:
	case s.Iterations == r.agent.MaxIterations-1:
		return "[This is your last turn. Answer now, and call no more tools.]"
	case s.Streaks.Failures > 0 && s.Streaks.Failures == r.limits.MaxFailures-1:
		return "[Your tool calls keep failing. If the next ones fail too, the run ends.]"
	}
	return ""
}

// toolSpecs returns the agent's tools and the caller's, which replace any of the same name.
func (r *Run) toolSpecs() []runtimes.Tool {
	specs, callers := r.tools().Specs(), r.state.Run.Request.Tools
	if len(callers) == 0 {
		return specs
	}
	specs = slices.DeleteFunc(slices.Clone(specs), func(own runtimes.Tool) bool {
		return slices.ContainsFunc(callers, func(t runtimes.Tool) bool { return t.Name == own.Name })
	})
	for _, tool := range callers {
		if tool.InputSchema.Kind() != '{' {
			tool.InputSchema = jsontext.Value(`{"type":"object","properties":{}}`)
		}
		specs = append(specs, tool)
	}
	return specs
}

// describesObject reports whether a schema is of the one kind that every provider takes.
func describesObject(schema jsontext.Value) bool {
	var root struct {
		Type string `json:"type"`
	}
	return len(schema) > 0 && json.Unmarshal(schema, &root) == nil && root.Type == "object"
}

func userSays(text string) runtimes.Message {
	return runtimes.Message{Role: runtimes.RoleUser, Content: runtimes.Text(text)}
}
