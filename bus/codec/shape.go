package codec

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxDepth is how deeply a request, or any MessagePack, may nest.
	maxDepth = 64
	// maxValues bounds a request's keys and values. One byte of input can decode to a struct of a hundred.
	maxValues = 200_000
)

// ErrTooManyValues is the refusal of a request that would take far more memory than its size.
var ErrTooManyValues = fmt.Errorf("the body has more than the limit of %d keys and values", maxValues)

// ErrTooDeep is the refusal of a value that could exhaust the stack, or make a schema costly.
var ErrTooDeep = fmt.Errorf("the body nests more than %d deep", maxDepth)

// checkShape holds JSON to the limits. Faults of syntax are left for the decoder to word.
func checkShape(data []byte) error {
	opened := bytes.Count(data, []byte("{")) + bytes.Count(data, []byte("["))
	if opened <= maxDepth && len(data) <= maxValues { // nearly every request, at the speed of memory
		return nil
	}
	var depth, values int
	err := eachToken(data, func(token jsontext.Token) error {
		switch token.Kind() {
		case '}', ']':
			depth--
			return nil
		case '{', '[':
			depth++
		default:
		}
		if values++; values > maxValues {
			return ErrTooManyValues
		}
		if depth > maxDepth {
			return ErrTooDeep
		}
		return nil
	})
	if errors.Is(err, ErrTooManyValues) || errors.Is(err, ErrTooDeep) {
		return err
	}
	return nil
}
