package harness

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/tools"
)

// A step is a tool call, and how it will get its result.
type step struct {
	*journal.ToolCall
	tool *tools.Tool
	args jsontext.Value
	// refusal is why the call will not be run. original is the earlier call whose result it will share.
	refusal  string
	original *step
}

func (s *step) runs() bool { return s.refusal == "" && s.original == nil }

// plan checks the latest reply's calls, finished or not, and finds the duplicates among them.
func (r *Run) plan() []*step {
	batch, reply := r.state.Batch, r.state.Reply
	steps := make([]*step, len(batch))
	// fresh are the calls whose results no write has outdated so far.
	fresh := map[journal.CallKey]*step{}
	for i, call := range batch {
		s := &step{ToolCall: call}
		steps[i] = s
		var unfit error
		s.tool, s.args, unfit = r.tools().Prepare(call.Name, call.Args)
		switch blocked := reply.Blocked(call.ID); {
		case reply.Steer != nil:
			s.refusal = reply.Steer.Text
		case blocked != nil:
			s.refusal = "a guardrail blocked this call: " + blocked.Reason
		case unfit != nil:
			s.refusal = unfit.Error()
		default:
			s.original = fresh[call.Key]
		}
		if !s.runs() || len(batch) == 1 {
			continue
		}
		if c := r.claimOf(s); c.kind != tools.Shared {
			maps.DeleteFunc(fresh, func(_ journal.CallKey, earlier *step) bool { return c.conflicts(r.claimOf(earlier)) })
		}
		fresh[call.Key] = s
	}
	return steps
}

// nextGroup returns as many of the first steps as may run at once. Nothing is reordered, so it stops
// short of a call that has yet to be approved. Paths are resolved now, since the last group may have
// made a link.
func (r *Run) nextGroup(steps []*step) []*step {
	var claims []claim
	for i, s := range steps {
		if s.undecided() {
			return steps[:i]
		}
		if !s.runs() {
			continue
		}
		c := r.claimOf(s)
		if slices.ContainsFunc(claims, c.conflicts) {
			return steps[:i]
		}
		claims = append(claims, c)
	}
	return steps
}

// A claim is what one call may change.
type claim struct {
	kind  tools.Claim
	paths []string
}

func (r *Run) claimOf(s *step) claim {
	if s.tool.Claim != tools.Paths {
		return claim{kind: s.tool.Claim}
	}
	c := claim{kind: tools.Global}
	if s.tool.Paths != nil {
		for _, path := range s.tool.Paths(s.args) {
			c.kind, c.paths = tools.Paths, append(c.paths, r.deps.Sandbox.Resolve(path))
		}
	}
	return c
}

// conflicts reports whether two calls must not run at once. A read conflicts with every write, since
// nothing says what it reads.
func (c claim) conflicts(other claim) bool {
	if c.kind != tools.Paths || other.kind != tools.Paths {
		return c.kind != tools.Shared || other.kind != tools.Shared
	}
	return slices.ContainsFunc(c.paths, func(a string) bool {
		return slices.ContainsFunc(other.paths, func(b string) bool { return within(a, b) || within(b, a) })
	})
}

func within(path, dir string) bool { return dir == "." || strings.HasPrefix(path+"/", dir+"/") }
