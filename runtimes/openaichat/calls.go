package openaichat

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
)

// maxCalls bounds the tool calls in a reply, and with them the search for a fragment's call.
const maxCalls = 1024

// calls gathers fragments into tool calls. Neither the index nor the ID can be relied on alone:
// servers leave out either, or give every call the same one.
type calls []*call

type call struct {
	index    int
	id, name string
	args     []byte
	opaque   string
}

// add returns the number of bytes that the fragment added.
func (cs *calls) add(f *fragment) int {
	hasOpaque := f.ExtraContent.Kind() == '{'
	if f.ID == "" && f.Function.Name == "" && f.Function.Arguments == "" && !hasOpaque {
		return 0
	}
	c := cs.continuedBy(f)
	if c == nil {
		c = &call{index: len(*cs)}
		if f.Index != nil {
			c.index = *f.Index
		}
		*cs = append(*cs, c)
	}
	before := c.size()
	if c.id == "" {
		c.id = f.ID
	}
	if c.name != f.Function.Name { // some servers repeat it in every fragment
		c.name += f.Function.Name
	}
	c.args = append(c.args, f.Function.Arguments...)
	if hasOpaque && c.opaque == "" {
		c.opaque = validText(f.ExtraContent)
	}
	return c.size() - before
}

func (c *call) size() int { return len(c.id) + len(c.name) + len(c.args) + len(c.opaque) }

// continuedBy returns the call that a fragment belongs to, or nil if it starts one.
func (cs calls) continuedBy(f *fragment) *call {
	name := f.Function.Name
	for _, c := range slices.Backward(cs) {
		sameIndex := f.Index == nil || *f.Index == c.index
		sameID := f.ID == "" || f.ID == c.id || c.id == "" && name == ""
		if !sameIndex || !sameID {
			continue
		}
		// Now only the content can tell: after whole arguments, another name or another opening
		// brace is another call.
		another := name != c.name || strings.HasPrefix(string(f.Function.Arguments), "{")
		if name != "" && c.name != "" && another && bytes.HasSuffix(c.args, []byte("}")) && isObject(c.args) {
			return nil
		}
		return c
	}
	if f.ID == "" && name == "" && len(cs) > 0 {
		return cs[len(cs)-1] // bare arguments cannot start a call, whatever their index
	}
	return nil
}

// endsOpen reports whether the last call lacks whole arguments.
func (cs calls) endsOpen() bool { return len(cs) > 0 && !isObject(cs[len(cs)-1].args) }

// finish returns the calls. It replaces a missing or repeated ID with one made from the reply's
// position in the conversation, so that the same exchange always gives the same IDs.
func (cs calls) finish(position int) ([]runtimes.ToolCall, error) {
	out := make([]runtimes.ToolCall, 0, len(cs))
	for i, c := range cs {
		if c.name == "" {
			return nil, &formatError{text: "a tool call has no name", garbled: true}
		}
		id := c.id
		taken := func(other runtimes.ToolCall) bool { return other.ID == id }
		for n := i; id == "" || slices.ContainsFunc(out, taken); n++ {
			id = fmt.Sprintf("call_%d_%d", position, n)
		}
		args := string(c.args)
		if trimmed := strings.TrimSpace(args); trimmed == "" || trimmed == "null" {
			args = "{}"
		}
		out = append(out, runtimes.ToolCall{ID: id, Name: c.name, Args: args, Opaque: c.opaque})
	}
	return out, nil
}
