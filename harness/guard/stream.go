package guard

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/flowfleet/flowfleet/flow"
)

const (
	// lookBehind is how many bytes before a match a rule may consult.
	lookBehind = 2
	// chunkBytes is how much of a long fragment is scanned before its matches are settled.
	chunkBytes = 32 << 10
)

// A Stream guards one text that arrives in fragments. However the text is cut, the pieces that it
// returns add up to the text that [Guard.Check] gives; if that is blocked, they stop short of the
// match. It is not safe for concurrent use. A nil Stream lets everything pass.
type Stream struct {
	// scanners has one for each rule, after the one for the replacements if there is one.
	scanners []scanner
	masks    *scanner
	blocked  bool

	text window
	// scanned is how far the scanners have read, and settled how much has been let out or replaced.
	scanned, settled int
	// maskEnd is the end of the last replacement that was already in the text.
	maskEnd int
	out     []byte
}

// Stream returns a Stream for one text on the surface, or nil if no rule watches it.
func (g *Guard) Stream(on flow.Surface) *Stream {
	if !g.Covers(on) {
		return nil
	}
	s := &Stream{scanners: make([]scanner, 0, len(g.rules[on])+1)}
	if g.masks != nil {
		s.scanners = append(s.scanners, scanner{rule: rule{program: g.masks}})
		s.masks = &s.scanners[0]
	}
	for _, r := range g.rules[on] {
		s.scanners = append(s.scanners, scanner{rule: r})
	}
	return s
}

// Write takes the next fragment and returns the text that has become safe to show. It holds back
// only what could still become part of a match.
func (s *Stream) Write(fragment string) (safe string) {
	if s == nil {
		return fragment
	}
	if s.blocked {
		return ""
	}
	return s.feed(fragment, false)
}

// Flush ends the text and returns what was held back. Do not call it for a text that was cut off:
// what is held may be the first half of a secret.
func (s *Stream) Flush() (rest string) {
	if s == nil || s.blocked {
		return ""
	}
	return s.feed("", true)
}

// Blocked reports whether a rule has blocked the text. The answer is final after [Stream.Flush].
func (s *Stream) Blocked() bool { return s != nil && s.blocked }

// feed reads a fragment. After the last one, the Stream is ready for another text.
func (s *Stream) feed(fragment string, last bool) string {
	s.out = slices.Grow(s.out[:0], len(fragment))
	for ; len(fragment) > chunkBytes; fragment = fragment[chunkBytes:] {
		s.advance(fragment[:chunkBytes], false)
	}
	s.advance(fragment, last)
	if last {
		s.text, s.scanned, s.settled, s.maskEnd = window{bytes: s.text.bytes[:0]}, 0, 0, 0
	}
	return string(s.out)
}

func (s *Stream) advance(chunk string, last bool) {
	s.text.bytes = append(s.text.bytes, chunk...)
	end := s.text.base + len(s.text.bytes)
	if !last {
		end -= partialRune(s.text.bytes)
	}
	horizon := end
	for i := range s.scanners {
		s.scanners[i].scan(&s.text, s.scanned, end, last)
		horizon = min(horizon, s.scanners[i].horizon(end))
	}
	s.scanned = end
	for sc := s.earliest(horizon); sc != nil; sc = s.earliest(horizon) {
		s.settle(sc, sc.found[0])
		sc.found = sc.found[1:]
	}
	s.release(horizon)
	if spent := horizon - lookBehind - s.text.base; spent > 0 && !last {
		s.text = window{s.text.bytes[spent:], s.text.base + spent}
	}
}

// earliest returns the scanner whose next match comes first, if that is before the horizon.
func (s *Stream) earliest(horizon int) (first *scanner) {
	for i := range s.scanners {
		if sc := &s.scanners[i]; len(sc.found) > 0 && sc.found[0].lo < horizon {
			first, horizon = sc, sc.found[0].lo
		}
	}
	return first
}

// settle replaces a match. One that overlaps the last vanishes into that one's replacement.
func (s *Stream) settle(sc *scanner, m match) {
	s.release(m.lo)
	replacement := sc.replacement
	if sc == s.masks {
		replacement, s.maskEnd = string(s.text.slice(m.lo, m.hi)), m.hi
	} else if m.hi > s.maskEnd {
		sc.fired = true
		s.blocked = s.blocked || sc.block
	}
	if m.lo == s.settled && !s.blocked {
		s.out = append(s.out, replacement...)
	}
	s.settled = max(s.settled, m.hi)
}

// release lets out the text before an offset.
func (s *Stream) release(offset int) {
	if offset > s.settled && !s.blocked {
		s.out = append(s.out, s.text.slice(s.settled, offset)...)
		s.settled = offset
	}
}

// verdict sums up all that the Stream has read, given the text that came of it.
func (s *Stream) verdict(text string) Verdict {
	var names []string
	for i := range s.scanners {
		if sc := &s.scanners[i]; sc.fired && sc.block == s.blocked && !slices.Contains(names, sc.name) {
			names = append(names, sc.name)
		}
	}
	switch {
	case s.blocked:
		return Verdict{Blocked: true, Reason: "blocked by guardrail " + strings.Join(names, ", ")}
	case names != nil:
		return Verdict{Text: text, Masked: true, Reason: "masked by guardrail " + strings.Join(names, ", ")}
	}
	return Verdict{Text: text}
}

// partialRune returns the length of the unfinished character that ends b, or 0.
func partialRune(b []byte) int {
	for n := min(len(b), utf8.UTFMax-1); n > 0; n-- {
		if !utf8.FullRune(b[len(b)-n:]) {
			return n
		}
	}
	return 0
}
