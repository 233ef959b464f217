package runtimes

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"regexp/syntax"
	"slices"
)

const (
	// maxChecksPerValue bounds the work for each value, at whatever depth it lies.
	maxChecksPerValue = 4096
	// maxSchemaChain is how many parts in a row may hand one value on. With MaxJSONDepth it bounds the stack.
	maxSchemaChain = 32
	// maxPatternSteps bounds the compiled size of a schema's patterns, taken together.
	maxPatternSteps = 100_000
)

var errTooCostly = errors.New("validation could take too long: many subschemas apply to one value, " +
	"as when two alternatives recur through the same property")

// checkCost refuses a schema with which validation may not end, or may take time exponential in
// the size of the schema or in the depth of the value. Its own work is in proportion to size.
func (g *schemaGraph) checkCost(size int) error {
	lengths := make([]int, len(g.parts))
	for _, p := range g.parts {
		if err := measureChain(p, lengths); err != nil {
			return err
		}
	}
	// The library tries every alternative and remembers nothing. So follow each way into a value,
	// keeping the parts that would judge what lies there, with their repeats, until nothing is new.
	walk := costWalk{budget: 1<<14 + 64*size, seen: map[string]bool{}}
	walk.reach(g.parts[:1])
	for i := 0; i < len(walk.places); i++ {
		judges, cost := slices.Clone(walk.places[i]), 0
		for j := 0; j < len(judges) && cost <= maxChecksPerValue; j++ {
			judges, cost = append(judges, judges[j].sameValue...), cost+judges[j].cost
		}
		if cost > maxChecksPerValue || !walk.descend(judges) {
			return errTooCostly
		}
	}
	return nil
}

// measureChain sets the length of the longest chain from p, which is negative while that is under way.
func measureChain(p *schemaPart, lengths []int) error {
	if length := lengths[p.index]; length > 0 {
		return nil
	} else if length < 0 {
		return fmt.Errorf("%s: refers to itself without end", p.pointer)
	}
	lengths[p.index] = -1
	longest := 0
	for _, next := range p.sameValue {
		if err := measureChain(next, lengths); err != nil {
			return err
		}
		longest = max(longest, lengths[next.index])
	}
	if longest == maxSchemaChain {
		return fmt.Errorf("%s: begins a chain of more than %d references and alternatives", p.pointer, maxSchemaChain)
	}
	lengths[p.index] = longest + 1
	return nil
}

type costWalk struct {
	// places holds, for each distinct place in a value, the parts that it is handed to.
	places [][]*schemaPart
	seen   map[string]bool
	budget int
}

// descend reaches the members of a value that has these judges, unless the budget runs out.
func (w *costWalk) descend(judges []*schemaPart) bool {
	for kind := range judges[0].inner {
		names := map[string]bool{"/": true} // No step of a pointer is this, so it stands for any other name.
		for _, p := range judges {
			w.budget -= len(p.inner[kind].named)
			for name := range p.inner[kind].named {
				names[name] = true
			}
			if w.budget < 0 {
				return false
			}
		}
		for name := range names {
			var next []*schemaPart
			for _, p := range judges {
				next = p.inner[kind].appendJudges(next, name)
			}
			if w.budget -= len(judges) + len(next); w.budget < 0 {
				return false
			}
			w.reach(next)
		}
	}
	return true
}

func (in *innerParts) appendJudges(judges []*schemaPart, name string) []*schemaPart {
	judges = append(judges, in.all...)
	if p := in.named[name]; p != nil {
		return append(judges, p)
	}
	return append(judges, in.others...)
}

func (w *costWalk) reach(parts []*schemaPart) {
	slices.SortFunc(parts, func(a, b *schemaPart) int { return a.index - b.index })
	var key []byte
	for _, p := range parts {
		key = binary.AppendUvarint(key, uint64(p.index))
	}
	if len(parts) > 0 && !w.seen[string(key)] {
		w.seen[string(key)] = true
		w.places = append(w.places, parts)
	}
}

// weigh sets a part's cost, in which 128 bytes to compare or to quote count as one check.
func (g *schemaGraph) weigh(p *schemaPart) error {
	steps := 0
	for _, pattern := range append(slices.Collect(maps.Keys(p.PatternProperties)), p.Pattern) {
		re, err := syntax.Parse(pattern, syntax.Perl) // The library reports what is wrong with it.
		if err == nil && pattern != "" {
			steps += patternSteps(re)
		} else if g.remote && pattern == p.Pattern && needsMoreThanRE2(err) {
			p.Pattern = ""
		}
	}
	if g.patternSteps += steps; g.patternSteps > maxPatternSteps {
		return errors.New("the patterns up to here are too large to compile")
	}
	g.footprint += 64 * steps
	quoted := fmt.Sprint(p.Enum, p.Required, p.DependentRequired, p.DependencyStrings, p.Pattern, p.Anchor, p.DynamicAnchor)
	if p.Const != nil {
		quoted += fmt.Sprint(*p.Const)
	}
	p.cost = 1 + (len(quoted)+steps+len(p.Properties))/128
	return nil
}

func patternSteps(re *syntax.Regexp) int {
	steps := 1
	if re.Op == syntax.OpLiteral {
		steps = len(re.Rune)
	}
	for _, sub := range re.Sub {
		steps += patternSteps(sub)
	}
	return steps * max(1, re.Min, re.Max)
}

// needsMoreThanRE2 recognises lookarounds, back-references, \u escapes and long repeats.
func needsMoreThanRE2(err error) bool {
	fault, ok := errors.AsType[*syntax.Error](err)
	return ok && slices.Contains([]syntax.ErrorCode{
		syntax.ErrInvalidPerlOp, syntax.ErrInvalidNamedCapture, syntax.ErrInvalidEscape, syntax.ErrInvalidRepeatSize,
	}, fault.Code)
}
