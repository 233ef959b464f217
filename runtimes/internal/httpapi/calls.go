package httpapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// toolCalls returns each call once. It replaces a missing or shared ID with one made from the
// reply's position in the conversation, so that the same exchange always gives the same IDs.
func (r *Reply) toolCalls() ([]runtimes.ToolCall, error) {
	if len(r.Calls) == 0 {
		return nil, Garbled("it stopped for a tool call, and holds none")
	}
	type identity struct{ id, name, args string }
	seen := map[identity]int{} // places in out
	out := make([]runtimes.ToolCall, 0, len(r.Calls))
	for _, c := range r.Calls {
		if c.Name == "" {
			return nil, Garbled("a tool call has no name")
		}
		args := string(c.Args)
		if trimmed := strings.TrimSpace(args); trimmed == "" || trimmed == "null" {
			args = "{}"
		}
		// Some servers stream a call and then repeat it whole. It must not run twice.
		if c.ID != "" && len(r.Calls) > 1 {
			key := identity{c.ID, c.Name, compact(args)}
			if i, repeated := seen[key]; repeated {
				out[i].Opaque = cmp.Or(out[i].Opaque, c.Opaque)
				continue
			}
			seen[key] = len(out)
		}
		id := c.ID
		taken := func(other runtimes.ToolCall) bool { return other.ID == id }
		for n := len(out); id == "" || slices.ContainsFunc(out, taken); n++ {
			id = fmt.Sprintf("call_%d_%d", len(r.draft.Messages), n)
		}
		out = append(out, runtimes.ToolCall{ID: id, Name: c.Name, Args: args, Opaque: c.Opaque})
	}
	return out, nil
}

// compact returns JSON without its spacing, and anything else as it is.
func compact(text string) string {
	if v := jsontext.Value(text); v.Compact() == nil {
		return string(v)
	}
	return text
}
