package cli

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Decode reads a line of output. JavaScript can split a character between two strings, so that is
// let through.
func Decode[T any](line []byte) (value T, err error) {
	err = json.Unmarshal(line, &value, jsontext.AllowInvalidUTF8(true))
	return value, err
}

// A Count is a number of tokens. One that makes no sense is zero, rather than the loss of a reply.
type Count int

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Count) UnmarshalJSON(text []byte) error {
	*c = 0
	if n, err := strconv.ParseUint(string(text), 10, 31); err == nil {
		*c = Count(n)
	}
	return nil
}
