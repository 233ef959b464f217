package guard

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
)

// CheckJSON is [Guard.Check] for each string, key and number of a JSON text, with escapes undone.
// Only those that match are rewritten, a number as a string. Other text is checked as it stands.
func (g *Guard) CheckJSON(on flow.Surface, text string) Verdict {
	s := g.Stream(on)
	if s == nil {
		return Verdict{Text: text}
	}
	masked, err := s.maskJSON(text)
	if err != nil {
		return g.Check(on, text)
	}
	return s.verdict(masked)
}

func (s *Stream) maskJSON(text string) (string, error) {
	// Whatever a lenient reader would unescape must be unescaped here too.
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	dec := jsontext.NewDecoder(strings.NewReader(text), lenient...)
	var (
		out    []byte
		copied int
		keys   keyring
	)
	for first := true; first || dec.StackDepth() > 0; first = false {
		before := int(dec.InputOffset())
		token, err := dec.ReadToken()
		if err != nil {
			return "", err
		}
		if token.Kind() == '{' {
			keys.open(dec.StackDepth())
		}
		if token.Kind() != '"' && token.Kind() != '0' {
			continue
		}
		plain := token.String()
		masked := s.feed(plain, true)
		if kind, n := dec.StackIndex(dec.StackDepth()); kind == '{' && n%2 == 1 {
			masked = keys.distinct(dec.StackDepth(), masked, masked != plain)
		}
		if masked != plain {
			start := len(text) - len(strings.TrimLeft(text[before:], whitespace+",:"))
			// It fails only to report invalid UTF-8, which it has replaced.
			out, _ = jsontext.AppendQuote(append(out, text[copied:start]...), masked)
			copied = int(dec.InputOffset())
		}
	}
	if strings.TrimLeft(text[dec.InputOffset():], whitespace) != "" {
		return "", strconv.ErrSyntax
	}
	if copied == 0 {
		return text, nil
	}
	return string(append(out, text[copied:]...)), nil
}

const whitespace = " \t\r\n"

// A keyring keeps masking from giving two members of an object the same key.
type keyring struct {
	// objects has the keys so far of the open object at each depth, and whether each was changed.
	objects map[int]map[string]bool
	clashes int
}

func (k *keyring) open(depth int) {
	if k.objects == nil {
		k.objects = map[int]map[string]bool{}
	}
	k.objects[depth] = map[string]bool{}
}

// distinct returns the key, with a number after it if it is taken through masking.
func (k *keyring) distinct(depth int, key string, changed bool) string {
	seen := k.objects[depth]
	for name := key; ; name, changed = key+"#"+strconv.Itoa(k.clashes+1), true {
		if otherChanged, taken := seen[name]; !taken || !changed && !otherChanged {
			seen[name] = changed
			return name
		}
		k.clashes++
	}
}
