package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	defaultSystem = "You are a helpful assistant."
	// opening comes first so that nothing of the caller's does: a CLI takes a leading / for a command.
	opening = "Write the assistant's next message in the conversation below. Give only its content, with no envelope around it."
	// maxDepth bounds how far into a schema descriptions are looked for.
	maxDepth = 32
)

// A turn is a message without what belongs to another provider: its reasoning and opaque data.
type turn struct {
	Role       runtimes.Role `json:"role"`
	Content    string        `json:"content"`
	ToolCalls  []toolCall    `json:"tool_calls,omitempty"`
	ToolCallID string        `json:"tool_call_id,omitempty"`
	IsError    bool          `json:"is_error,omitzero"`
}

type toolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Args string `json:"args"`
}

// write makes the system text of the leading system messages, and the prompt of the rest. They go
// as JSON, in which no message can pass itself off as two.
func (t *Task) write(messages []runtimes.Message, showSchema bool) error {
	var system []string
	var conversation struct {
		Messages []turn `json:"messages"`
	}
	for _, m := range messages {
		if m.Role == runtimes.RoleSystem && len(conversation.Messages) == 0 {
			system = append(system, m.Content.String())
			continue
		}
		next := turn{Role: m.Role, Content: m.Content.String(), ToolCallID: m.ToolCallID, IsError: m.IsError}
		for _, call := range m.ToolCalls {
			next.ToolCalls = append(next.ToolCalls, toolCall{call.ID, call.Name, call.Args})
		}
		conversation.Messages = append(conversation.Messages, next)
	}
	t.System = cmp.Or(strings.TrimSpace(strings.ToValidUTF8(strings.Join(system, "\n\n"), "\uFFFD")), defaultSystem)

	transcript, err := json.Marshal(conversation, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	sections := []string{opening}
	if t.Parsed != nil {
		sections = append(sections, t.explainSchema(showSchema)...)
	}
	t.prompt = []byte(strings.ToValidUTF8(strings.Join(append(sections, string(transcript)), "\n\n"), "\uFFFD"))
	return nil
}

// explainSchema puts descriptions where the model is sure to read them.
func (t *Task) explainSchema(show bool) (sections []string) {
	if show {
		sections = append(sections, "Reply with one JSON value and nothing else. It must fit this JSON Schema:\n"+string(t.Schema))
	}
	if t.tool.Name != "" {
		sections = append(sections, strings.TrimSpace(fmt.Sprintf("Your reply is the input of the tool %q. %s", t.tool.Name, t.tool.Description)))
	}
	if lines := describe(nil, t.Parsed, "", 0); len(lines) > 0 {
		sections = append(sections, "What the fields mean:\n"+strings.Join(lines, "\n"))
	}
	return sections
}

// describe appends a line for each description in s, which stands at path in the value.
func describe(lines []string, s *jsonschema.Schema, path string, depth int) []string {
	if s == nil || depth > maxDepth {
		return lines
	}
	if words := strings.Fields(s.Description); len(words) > 0 {
		lines = append(lines, fmt.Sprintf("- %s: %s", cmp.Or(path, "(result)"), strings.Join(words, " ")))
	}
	members := func(prefix string, named map[string]*jsonschema.Schema) {
		if path != "" {
			prefix = path + "." + prefix
		}
		for _, name := range slices.Sorted(maps.Keys(named)) {
			lines = describe(lines, named[name], prefix+name, depth+1)
		}
	}
	members("", s.Properties)
	lines = describe(lines, s.Items, path+"[]", depth+1)
	for _, branch := range slices.Concat(s.AnyOf, s.OneOf, s.AllOf) {
		lines = describe(lines, branch, path, depth+1)
	}
	members("$defs.", s.Defs)
	members("definitions.", s.Definitions)
	return lines
}
