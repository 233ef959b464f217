package gateway

import (
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
)

// fromText reads numbers and booleans from strings, which is all that a URL has.
var fromText = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.StringifyNumbers(true),
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, b *bool) error {
		token, err := dec.ReadToken()
		if err == nil {
			*b, err = strconv.ParseBool(token.String())
		}
		return err
	})),
)

// query reads the URL's parameters into the fields of v that have their names in JSON.
func (c *call) query(v any) error {
	for name, values := range c.r.URL.Query() {
		if name == "tenant" || values[0] == "" {
			continue
		}
		member, err := json.Marshal(map[string]string{name: values[0]})
		if err == nil {
			err = json.Unmarshal(member, v, fromText)
		}
		if errors.Is(err, json.ErrUnknownName) {
			return flow.Errorf(flow.CodeInvalidRequest, "unknown parameter %.64q", name)
		} else if err != nil {
			return flow.Errorf(flow.CodeInvalidRequest, "the parameter %.64q cannot be %.64q", name, values[0])
		}
	}
	return nil
}
