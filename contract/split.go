package contract

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A field is a member of a JSON object.
type field struct {
	// name is folded to lower case, as servers written in Go would match it. exact says that it was so already.
	name  string
	exact bool
	value jsontext.Value
}

const (
	space = " \t\r\n"
	// maxFields keeps the search for repeats cheap. A request has a few dozen.
	maxFields = 256
)

// splitObject returns an object's fields, and false if it is no object or repeats a name. It splits
// valid JSON exactly; invalid JSON may get through, for the server to refuse.
//
// A JSON library would validate every byte of the conversation, which costs as much as writing it.
func splitObject(data []byte) (fields []field, ok bool) {
	rest, ok := bytes.CutPrefix(bytes.Trim(data, space), []byte("{"))
	if !ok {
		return nil, false
	}
	if string(bytes.TrimLeft(rest, space)) == "}" {
		return nil, true
	}
	for len(fields) < maxFields {
		var quoted, value []byte
		var end byte
		if quoted, end, rest = cutValue(rest); end != ':' {
			break
		}
		value, end, rest = cutValue(rest)
		name, err := jsontext.AppendUnquote(nil, quoted)
		folded := strings.ToLower(strings.ToUpper(string(name))) // by way of upper case, to catch ſ
		if err != nil || len(value) == 0 || slices.ContainsFunc(fields, func(f field) bool { return f.name == folded }) {
			break
		}
		fields = append(fields, field{name: folded, exact: folded == string(name), value: value})
		if end != ',' {
			return fields, end == '}' && len(rest) == 0
		}
	}
	return nil, false
}

// cutValue cuts data at the punctuation that ends its first value. If there is none, end is 0.
func cutValue(data []byte) (value []byte, end byte, rest []byte) {
	if isLastList(data) {
		return bytes.Trim(data[:len(data)-1], space), data[len(data)-1], nil
	}
	depth := 0
	for i := 0; i < len(data); i++ {
		switch c := data[i]; c {
		case '"':
			i = closingQuote(data, i)
		case '{', '[':
			depth++
		case '}', ']', ',', ':':
			if depth == 0 {
				return bytes.Trim(data[:i], space), c, data[i+1:]
			}
			if c == '}' || c == ']' {
				depth--
			}
		}
	}
	return nil, 0, nil
}

// isLastList reports whether data starts with a list that no field can follow, as a conversation
// usually does. Another field would show as a bracket, a comma and a quote. Looking for that is far
// quicker than stepping over every string.
func isLastList(data []byte) bool {
	if len(data) < len("[]}") || data[0] != '[' || !bytes.HasSuffix(data, []byte("]}")) {
		return false
	}
	for rest := data; ; {
		i := bytes.IndexByte(rest, ']')
		if i < 0 {
			return true
		}
		if rest = skipSpace(rest[i+1:]); rest[0] == ',' && skipSpace(rest[1:])[0] == '"' {
			return false
		}
	}
}

func skipSpace(data []byte) []byte {
	for data[0] <= ' ' { // the closing brace ends this
		data = data[1:]
	}
	return data
}

// closingQuote returns where the string that opens at i ends, or len(data).
func closingQuote(data []byte, i int) int {
	for {
		n := bytes.IndexByte(data[i+1:], '"')
		if n < 0 {
			return len(data)
		}
		i += 1 + n
		backslashes := 0
		for data[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}
