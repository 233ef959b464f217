package httpapi

import (
	"bytes"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Count is a number of tokens, which some servers write with a fraction or in a string.
type Count float64

// UnmarshalJSONFrom reads anything else as zero: a bad figure must not cost the answer.
func (c *Count) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	*c = 0
	if n, err := strconv.ParseFloat(string(bytes.Trim(value, `"`)), 64); err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) {
		*c = Count(n)
	}
	return err
}

// An ID is that of a tool call, which some servers write as a number.
type ID string

// UnmarshalJSONFrom reads either form.
func (id *ID) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '0' {
		return json.UnmarshalDecode(dec, (*string)(id))
	}
	value, err := dec.ReadValue()
	*id = ID(value)
	return err
}
