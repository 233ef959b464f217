package codec

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

func msgpackToJSON(data []byte) ([]byte, error) {
	if err := scan(data); err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(make([]byte, 0, len(data)+len(data)/4))
	err := copyToJSON(jsontext.NewEncoder(out), msgpack.NewDecoder(bytes.NewReader(data)), position{})
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("%w%s", syntax.Err, within(syntax.JSONPointer))
	}
	return out.Bytes(), err
}

// A position is where a value stands. Asking the encoder would cost the whole path for every value.
type position struct{ topKey, key string }

// takesBytes reports whether the value may be binary. JSON has bytes as base64, which anywhere but
// in a field meant for them would be wrong text.
func (p position) takesBytes() bool { return p.key == "data" && p.topKey != "metadata" }

// copyToJSON copies one value. Its recursion is safe because scan has bounded the depth.
func copyToJSON(enc *jsontext.Encoder, dec *msgpack.Decoder, at position) error {
	code, err := dec.PeekCode()
	if err != nil {
		return err
	}
	if !isArray(code) && !isMap(code) {
		token, err := scalarToken(dec, code, at)
		if err != nil {
			return fmt.Errorf("%w%s", err, within(enc.StackPointer()))
		}
		return enc.WriteToken(token)
	}

	begin, end := jsontext.BeginArray, jsontext.EndArray
	if isMap(code) {
		begin, end = jsontext.BeginObject, jsontext.EndObject
	}
	values, err := openContainer(dec, code)
	if err != nil {
		return err
	}
	if err := enc.WriteToken(begin); err != nil {
		return err
	}
	inner := position{topKey: at.topKey}
	for i := range values {
		if isMap(code) && i%2 == 0 {
			inner.key, err = copyKey(enc, dec)
			inner.topKey = cmp.Or(at.topKey, inner.key)
		} else {
			err = copyToJSON(enc, dec, inner)
		}
		if err != nil {
			return err
		}
	}
	return enc.WriteToken(end)
}

func copyKey(enc *jsontext.Encoder, dec *msgpack.Decoder) (string, error) {
	if code, err := dec.PeekCode(); err != nil || !msgpcode.IsString(code) {
		return "", fmt.Errorf("a key must be a string%s", within(enc.StackPointer()))
	}
	key, err := dec.DecodeString()
	return key, cmp.Or(err, enc.WriteToken(jsontext.String(key)))
}

func scalarToken(dec *msgpack.Decoder, code byte, at position) (jsontext.Token, error) {
	if msgpcode.IsBin(code) && at.takesBytes() {
		data, err := dec.DecodeBytes()
		return jsontext.String(base64.StdEncoding.EncodeToString(data)), err
	}
	if msgpcode.IsBin(code) || msgpcode.IsExt(code) {
		return jsontext.Null, errors.New("this field takes no binary or extension value")
	}
	value, err := dec.DecodeInterfaceLoose()
	switch value := value.(type) {
	case string:
		return jsontext.String(value), err
	case bool:
		return jsontext.Bool(value), err
	case int64:
		return jsontext.Int(value), err
	case uint64:
		return jsontext.Uint(value), err
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return jsontext.Null, errors.New("a number is not finite")
		}
		return jsontext.Float(value), err
	}
	return jsontext.Null, err
}

func jsonToMsgpack(data []byte) ([]byte, error) {
	lengths, err := containerLengths(data)
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(make([]byte, 0, len(data)))
	enc := msgpack.NewEncoder(out)
	err = eachToken(data, func(token jsontext.Token) (err error) {
		switch token.Kind() {
		case '{':
			err, lengths = enc.EncodeMapLen(lengths[0]/2), lengths[1:]
		case '[':
			err, lengths = enc.EncodeArrayLen(lengths[0]), lengths[1:]
		case '"':
			err = enc.EncodeString(token.String())
		case '0':
			err = encodeNumber(enc, token.String())
		case 't', 'f':
			err = enc.EncodeBool(token.Bool())
		case 'n':
			err = enc.EncodeNil()
		default: // MessagePack marks no end of an object or array
		}
		return err
	})
	return out.Bytes(), err
}

// containerLengths counts the tokens directly inside each object and array, in the order that they
// open. MessagePack needs that count first, and JSON gives it last.
func containerLengths(data []byte) ([]int, error) {
	var lengths, open []int
	err := eachToken(data, func(token jsontext.Token) error {
		kind := token.Kind()
		if kind == '}' || kind == ']' {
			open = open[:len(open)-1]
			return nil
		}
		if len(open) > 0 {
			lengths[open[len(open)-1]]++
		}
		if kind == '{' || kind == '[' {
			open, lengths = append(open, len(lengths)), append(lengths, 0)
		}
		return nil
	})
	return lengths, err
}

func eachToken(data []byte, visit func(jsontext.Token) error) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return err
		}
		if err := visit(token); err != nil || dec.StackDepth() == 0 {
			return err
		}
	}
}

func encodeNumber(enc *msgpack.Encoder, text string) error {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return enc.EncodeInt(n)
	}
	f, _ := strconv.ParseFloat(text, 64) // valid JSON can only be out of range, which gives an infinity
	return enc.EncodeFloat64(f)
}
