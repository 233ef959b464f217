package bus

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

// Size returns the bytes of the call's body.
func (c *Call) Size() int { return len(c.body) }

// CheckNesting refuses JSON that nests too deeply, before a schema in it can cost much. MessagePack
// is held to the same limit when it is decoded.
func (c *Call) CheckNesting() error {
	if c.Encoding != codec.JSON || bytes.Count(c.body, []byte("{"))+bytes.Count(c.body, []byte("[")) <= flow.MaxNesting {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(c.body, []byte("\ufeff"))), jsontext.AllowDuplicateNames(true))
	for dec.StackDepth() <= flow.MaxNesting {
		if _, err := dec.ReadToken(); err != nil {
			return nil //nolint:nilerr // It is the end, or a fault that decoding will explain.
		}
	}
	return flow.Errorf(flow.CodeTooLarge, "the request nests more than %d deep", flow.MaxNesting)
}
