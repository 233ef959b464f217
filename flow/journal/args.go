package journal

import (
	"crypto/sha256"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// maxArgsDepth keeps an event within what decoders accept.
const maxArgsDepth = 32

// A CallKey is equal for two calls of one tool whose arguments differ only in spelling.
type CallKey struct {
	Name string
	args [sha256.Size]byte
}

// keyOf leaves numbers as they were written. Made canonical, two long ids could become one.
func keyOf(call runtimes.ToolCall) CallKey {
	args := jsontext.Value(call.Args)
	if trimmed := strings.TrimSpace(call.Args); trimmed == "" || trimmed == "null" {
		args = jsontext.Value("{}")
	}
	_ = args.Format(jsontext.ReorderRawObjects(true)) // what is not JSON stays as it is
	return CallKey{call.Name, sha256.Sum256(args)}
}

// argsValue returns a model's arguments as the JSON that they are, or else as a JSON string.
func argsValue(args string) jsontext.Value {
	if value := jsontext.Value(args); value.IsValid() && depth(value) <= maxArgsDepth {
		return value
	}
	quoted, _ := jsontext.AppendQuote(nil, args) // invalid UTF-8 is replaced as well as reported
	return quoted
}

// depth returns how deeply a valid value nests.
func depth(value jsontext.Value) (deepest int) {
	open, quoted := 0, false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			open++
			deepest = max(deepest, open)
		case c == ']' || c == '}':
			open--
		}
	}
	return deepest
}
