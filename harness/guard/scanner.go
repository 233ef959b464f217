package guard

import (
	"regexp/syntax"
	"unicode/utf8"
)

const (
	// noRune stands before the first character and after the last.
	noRune = -1
	// unset is an offset that has not been reached.
	unset = -1
)

// A scanner finds the matches that regexp's FindAll would, in text that arrives in pieces. Package
// regexp cannot say whether a match may yet follow, and its FindAll is quadratic for a*b|a.
//
// It is a Pike VM that never rewinds. After a match it searches on at once, at a lower priority,
// and takes the match back if a preferred thread later finds a better one.
type scanner struct {
	rule
	// threads are the matches in progress, the preferred first, and so in order of start.
	threads, next []thread
	// found are the matches so far. Those that start before [scanner.horizon] are final.
	found []match
	// visited holds, for each instruction, the last round in which a thread passed it.
	visited []int
	round   int
	// fired says that the rule has masked or blocked something.
	fired bool
}

// A match is the text to replace, from lo to hi, within a match of the pattern that ends at end.
type match struct{ lo, hi, end int }

type thread struct {
	pc            uint32
	start, lo, hi int
}

// A window is the part of the text that is still needed. Offsets count from the start of the text.
type window struct {
	bytes []byte
	base  int
}

func (w *window) slice(from, to int) []byte { return w.bytes[from-w.base : to-w.base] }

// A cursor is the gap before the character r.
type cursor struct {
	text    *window
	offset  int
	r       rune
	context syntax.EmptyOp
}

// horizon returns the offset before which nothing can change, given that the text is read up to end.
func (s *scanner) horizon(end int) int {
	if len(s.threads) > 0 {
		return s.threads[0].start
	}
	return end
}

// scan reads the characters between two offsets, and then the end of the text if last is set.
func (s *scanner) scan(text *window, from, to int, last bool) {
	bytes := text.slice(text.base, to)
	for i := from - text.base; ; {
		if len(s.threads) == 0 {
			for i < len(bytes) && !s.program.opens[bytes[i]] {
				i++
			}
		}
		r, width := rune(noRune), 0
		if i < len(bytes) {
			r, width = utf8.DecodeRune(bytes[i:])
		} else if !last || len(s.threads) == 0 {
			return
		}
		// Assertions look only for ASCII, so the last byte does for the last character.
		previous := rune(noRune)
		if i > 0 {
			previous = rune(bytes[i-1])
		}
		s.step(&cursor{text, text.base + i, r, syntax.EmptyOpContext(previous, r)})
		i += width
	}
}

// step moves every thread over one character, and starts a new one there.
func (s *scanner) step(at *cursor) {
	if s.visited == nil {
		s.visited = make([]int, len(s.program.Inst))
	}
	s.round++
	for _, t := range s.threads {
		if s.follow(t, at) {
			// The threads after it are dropped, and the paths that it did not finish are open again.
			s.round++
			break
		}
	}
	s.follow(thread{uint32(s.program.Start), at.offset, unset, unset}, at)
	s.threads, s.next = s.next, s.threads[:0]
}

// follow takes a thread along each of its paths in order of preference, until one is a match.
func (s *scanner) follow(t thread, at *cursor) (matched bool) {
	for s.visited[t.pc] != s.round {
		s.visited[t.pc] = s.round
		inst := &s.program.Inst[t.pc]
		t.pc = inst.Out
		switch inst.Op {
		case syntax.InstFail:
			return false
		case syntax.InstNop:
		case syntax.InstAlt, syntax.InstAltMatch:
			if s.follow(t, at) {
				return true
			}
			t.pc = inst.Arg
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^at.context != 0 {
				return false
			}
		case syntax.InstCapture:
			switch {
			case s.program.groups[inst.Arg/2] != maskGroup:
			case inst.Arg%2 == 1:
				t.hi = at.offset
			case t.lo == unset:
				t.lo = at.offset
			}
		case syntax.InstMatch:
			return s.accept(t, at)
		default:
			if at.r != noRune && inst.MatchRune(at.r) {
				s.next = append(s.next, t)
			}
			return false
		}
	}
	return false
}

// accept records a thread's match in place of the less preferred ones that it overlaps.
func (s *scanner) accept(t thread, at *cursor) bool {
	if t.lo >= t.hi {
		t.lo, t.hi = t.start, at.offset
	}
	if s.confirm != nil && !s.confirm(at.text.slice(max(0, t.lo-lookBehind), t.lo), at.text.slice(t.lo, t.hi)) {
		return false
	}
	n := len(s.found)
	for n > 0 && s.found[n-1].end > t.start {
		n--
	}
	s.found = append(s.found[:n], match{t.lo, t.hi, at.offset})
	return true
}
