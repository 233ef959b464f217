// Package codec turns values into bytes: JSON or MessagePack on the public subjects, and
// MessagePack in the store.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"mime"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Encoding is one of the two forms of a public message. MessagePack is translated to and from
// JSON at the edge, so that one set of rules and names serves both.
type Encoding uint8

// The encodings. JSON is the default.
const (
	JSON Encoding = iota
	Msgpack
)

// ContentType returns the value of the Content-Type header that announces the encoding.
func (e Encoding) ContentType() string {
	if e == Msgpack {
		return "application/msgpack"
	}
	return "application/json"
}

// ParseContentType returns the encoding that a Content-Type header names. None means JSON.
func ParseContentType(header string) (Encoding, error) {
	if header == "" {
		return JSON, nil
	}
	switch mediaType, _, _ := mime.ParseMediaType(header); mediaType {
	case "application/json":
		return JSON, nil
	case "application/msgpack", "application/x-msgpack", "application/vnd.msgpack":
		return Msgpack, nil
	}
	return JSON, fmt.Errorf("the Content-Type %.64q is neither application/json nor application/msgpack", header)
}

// Marshal encodes v.
func (e Encoding) Marshal(v any) ([]byte, error) {
	data, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil || e == JSON {
		return data, err
	}
	return jsonToMsgpack(data)
}

// Unmarshal decodes a reply or an event. It skips unknown fields, which a newer fleet may send.
func (e Encoding) Unmarshal(data []byte, v any) error {
	data, err := e.toJSON(data)
	if err != nil {
		return err
	}
	return unmarshal(data, v)
}

// UnmarshalStrict decodes a request. It refuses unknown fields, since a misspelt limit or policy
// must not run without it, and a body that nests too deeply or has too many values.
// Its errors are fit to show to the sender.
func (e Encoding) UnmarshalStrict(data []byte, v any) error {
	data, err := e.toJSON(data)
	if err != nil {
		return err
	}
	if err := checkShape(data); err != nil {
		return err
	}
	return unmarshal(data, v, json.RejectUnknownMembers(true))
}

func (e Encoding) toJSON(data []byte) ([]byte, error) {
	if e == JSON {
		return bytes.TrimPrefix(data, []byte("\ufeff")), nil
	}
	data, err := msgpackToJSON(data)
	if err != nil {
		return nil, fmt.Errorf("malformed MessagePack: %w", err)
	}
	return data, nil
}

func unmarshal(data []byte, v any, opts ...json.Options) error {
	err := json.Unmarshal(data, v, opts...)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return explain(semantic)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if len(data) > 0 && isMap(data[0]) {
			return errors.New("malformed JSON; MessagePack needs the header Content-Type: application/msgpack")
		}
		return fmt.Errorf("malformed JSON at byte %d%s: %w", syntax.ByteOffset, within(syntax.JSONPointer), syntax.Err)
	}
	return err
}
