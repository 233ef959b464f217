package guard

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"sync"
	"unicode/utf8"
)

const (
	// maxInstructions bounds the work that a pattern can cost for each character of text.
	maxInstructions = 20_000
	maxCached       = 1024
	// maskGroup names the part of a match to replace, if that is not all of it.
	maskGroup = "mask"
)

// A program is a compiled pattern. It never matches the empty text.
type program struct {
	*syntax.Prog
	// groups holds the names of the pattern's groups, by number.
	groups []string
	// opens says which bytes a match may begin with.
	opens [256]bool
}

var cache = struct {
	sync.Mutex
	programs map[string]*program
}{programs: map[string]*program{}}

func compile(pattern string) (*program, error) {
	cache.Lock()
	defer cache.Unlock()
	if p, ok := cache.programs[pattern]; ok {
		return p, nil
	}
	p, err := newProgram(pattern)
	if err != nil {
		return nil, err
	}
	if len(cache.programs) == maxCached {
		clear(cache.programs)
	}
	cache.programs[pattern] = p
	return p, nil
}

func newProgram(pattern string) (*program, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		// The pattern is not quoted: it may spell out the very text that it is there to hide.
		return nil, fmt.Errorf("not a regular expression in Go's syntax, which has no lookaround or backreferences: %s", bad.Code)
	} else if err != nil {
		return nil, err
	}
	p := &program{groups: tree.CapNames()}
	if p.Prog, err = syntax.Compile(tree.Simplify()); err != nil {
		return nil, err
	}
	if len(p.Inst) > maxInstructions {
		return nil, fmt.Errorf("too large: it compiles to %d instructions, and the limit is %d", len(p.Inst), maxInstructions)
	}
	for _, pc := range p.reach(uint32(p.Start)) {
		inst := &p.Inst[pc]
		if inst.Op == syntax.InstMatch {
			return nil, errors.New("matches the empty text; it must need at least one character")
		}
		for b := range p.opens {
			p.opens[b] = p.opens[b] || b >= utf8.RuneSelf || inst.MatchRune(rune(b))
		}
	}
	return p, nil
}

// reach returns the instructions that read or match and that start leads to, if every assertion holds.
func (p *program) reach(start uint32) (found []uint32) {
	seen := map[uint32]bool{}
	var visit func(pc uint32)
	visit = func(pc uint32) {
		if seen[pc] {
			return
		}
		seen[pc] = true
		switch inst := &p.Inst[pc]; inst.Op {
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			visit(inst.Out)
			visit(inst.Arg)
		case syntax.InstNop, syntax.InstCapture, syntax.InstEmptyWidth:
			visit(inst.Out)
		default:
			found = append(found, pc)
		}
	}
	visit(start)
	return found
}
