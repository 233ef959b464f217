package runtimes

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MarshalJSONTo writes content that is a single text as a string, and any other as a list of parts.
func (c Content) MarshalJSONTo(enc *jsontext.Encoder) error {
	if len(c) == 0 || len(c) == 1 && c[0].Type != PartImage && c[0].Type != PartBlob {
		return enc.WriteToken(jsontext.String(c.String()))
	}
	return json.MarshalEncode(enc, []Part(c))
}

// UnmarshalJSONFrom reads either form that [Content.MarshalJSONTo] writes.
func (c *Content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	switch dec.PeekKind() {
	case '[':
		if err := json.UnmarshalDecode(dec, (*[]Part)(c)); err != nil {
			return err
		}
		for i, part := range *c {
			if err := part.Check(); err != nil {
				return fmt.Errorf("part %d %w", i, err)
			}
		}
		return nil
	case '"', 'n':
		var text string
		err := json.UnmarshalDecode(dec, &text)
		*c = Text(text)
		return err
	default:
		if err := dec.SkipValue(); err != nil {
			return err
		}
		return errors.New("must be text or a list of parts")
	}
}
