// Package guard masks or blocks text that matches an agent's guardrails. There is one engine,
// [Stream]: a whole text is a stream of one fragment, so the two cannot disagree.
package guard

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

const redacted = "[REDACTED]"

// A Guard applies a list of guardrails. It is safe for concurrent use. A nil Guard lets everything pass.
type Guard struct {
	rules map[flow.Surface][]rule
	// masks matches the replacements, which must not be masked or blocked in their turn.
	masks *program
}

// A rule is a guardrail, or one class of a group, ready to run.
type rule struct {
	name        string
	program     *program
	confirm     func(before, match []byte) bool
	block       bool
	replacement string
}

// A Verdict is what the guardrails made of a text.
type Verdict struct {
	// Text is what may be stored and shown. It is empty if Blocked.
	Text    string
	Masked  bool
	Blocked bool
	// Reason names the rules that blocked or masked. It never quotes the text.
	Reason string
}

// New returns a Guard for the rules, or nil if there are none. It is cheap enough to call for each run.
func New(rules []flow.Guardrail) (*Guard, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	g := &Guard{rules: map[flow.Surface][]rule{}}
	var masks []string
	for i, spec := range rules {
		expanded, err := expand(spec, fmt.Sprintf("guardrails[%d]", i))
		if err != nil {
			return nil, fmt.Errorf("guardrails[%d]: %w", i, err)
		}
		for _, on := range flow.Surfaces() {
			if len(spec.On) == 0 || slices.Contains(spec.On, on) {
				g.rules[on] = append(g.rules[on], expanded...)
			}
		}
		for _, r := range expanded {
			if !r.block {
				masks = append(masks, regexp.QuoteMeta(r.replacement))
			}
		}
	}
	if len(masks) == 0 {
		return g, nil
	}
	// Longest first, since one replacement may begin with another.
	slices.SortFunc(masks, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var err error
	if g.masks, err = compile(strings.Join(slices.Compact(masks), "|")); err != nil {
		return nil, fmt.Errorf("the guardrails' replacements: %w", err)
	}
	return g, nil
}

// Validate returns what is wrong with one guardrail.
func Validate(spec flow.Guardrail) error {
	_, err := expand(spec, "")
	return err
}

func expand(spec flow.Guardrail, position string) ([]rule, error) {
	if (spec.Class == "") == (spec.Pattern == "") {
		return nil, errors.New("must have a class or a pattern, and not both")
	}
	if action := cmp.Or(spec.Action, flow.GuardMask); action != flow.GuardMask && action != flow.GuardBlock {
		return nil, fmt.Errorf("unknown action %q", action)
	}
	for _, on := range spec.On {
		if !slices.Contains(flow.Surfaces(), on) {
			return nil, fmt.Errorf("unknown surface %q", on)
		}
	}
	members := []class{{name: position, pattern: spec.Pattern}}
	if spec.Class != "" {
		if members = classesNamed(spec.Class); members == nil {
			return nil, fmt.Errorf("unknown class; write {pattern: '...'} for a pattern, or use one of %s", strings.Join(classNames(), ", "))
		}
	}
	rules := make([]rule, len(members))
	for i, c := range members {
		program, err := compile(c.pattern)
		if err != nil {
			return nil, err
		}
		rules[i] = rule{
			name:        cmp.Or(spec.Name, c.name),
			program:     program,
			confirm:     c.confirm,
			block:       spec.Action == flow.GuardBlock,
			replacement: cmp.Or(spec.Replacement, c.replacement, redacted),
		}
	}
	return rules, nil
}

// Covers reports whether any rule watches the surface.
func (g *Guard) Covers(on flow.Surface) bool { return g != nil && len(g.rules[on]) > 0 }

// Check applies every rule of the surface to the text as it was given, so no mask hides a match
// from another rule. Overlapping matches become one replacement.
func (g *Guard) Check(on flow.Surface, text string) Verdict {
	s := g.Stream(on)
	if s == nil {
		return Verdict{Text: text}
	}
	return s.verdict(s.feed(text, true))
}
