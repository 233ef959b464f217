package config

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/harness/tools"
)

// schema reads a tool's input schema. Its keys keep their order, which models follow.
func (v value) schema() (jsontext.Value, error) {
	if v.kind != mapKind {
		return nil, v.errorf("must be a JSON Schema, such as {type: object, properties: {id: {type: string}}}")
	}
	schema, err := v.asJSON()
	if err != nil {
		return nil, err
	}
	return schema, v.wrap(tools.CheckSchema(schema))
}

func (v value) asJSON() (jsontext.Value, error) {
	var buf bytes.Buffer
	err := v.writeJSON(jsontext.NewEncoder(&buf))
	return bytes.TrimSpace(buf.Bytes()), err
}

func (v value) writeJSON(enc *jsontext.Encoder) error {
	switch v.kind {
	case mapKind, listKind:
		return v.writeMembers(enc)
	case absentKind, nullKind:
		return v.wrap(enc.WriteToken(jsontext.Null))
	case boolKind:
		return v.wrap(enc.WriteToken(jsontext.Bool(strings.EqualFold(v.text, "true"))))
	case numberKind, plainKind:
		// The parser takes some numbers, such as 1e3, for text.
		if number := jsontext.Value(v.text); number.Kind() == '0' && number.IsValid() {
			return v.wrap(enc.WriteValue(number))
		}
		if v.kind == numberKind {
			return v.errorf("write a number as JSON does, such as 7 or 0.5; if it is text, put quotes around it")
		}
	case quotedKind:
	}
	return v.wrap(enc.WriteToken(jsontext.String(v.text)))
}

func (v value) writeMembers(enc *jsontext.Encoder) error {
	begin, end := jsontext.BeginArray, jsontext.EndArray
	if v.kind == mapKind {
		begin, end = jsontext.BeginObject, jsontext.EndObject
	}
	if err := enc.WriteToken(begin); err != nil {
		return v.wrap(err)
	}
	for i, m := range v.members {
		at := v.item(i, m.line)
		if v.kind == mapKind {
			at = v.child(m.key, m.line)
			if err := enc.WriteToken(jsontext.String(m.key)); err != nil {
				return at.wrap(err)
			}
		}
		if err := (value{at, m.node}).writeJSON(enc); err != nil {
			return err
		}
	}
	return v.wrap(enc.WriteToken(end))
}
