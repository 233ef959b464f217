package codec

import (
	"reflect"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// AppendSparse appends what [Encoding.Marshal] makes of a flat struct that has few of its many fields
// set, as an event has, in a third of the time. Its strings and numbers must not encode themselves.
func AppendSparse[T any](e Encoding, b []byte, value *T) (_ []byte, err error) {
	v, start := reflect.ValueOf(value).Elem(), len(b)
	fields := fieldsOf(v.Type())
	for i := range fields {
		f := &fields[i]
		if member := f.of(v); f.options == "" || !omitted(f, member) {
			b = append(append(append(b, `,"`...), f.name...), `":`...)
			if b, err = appendValue(b, member); err != nil {
				return nil, err
			}
		}
	}
	if len(b) == start {
		b = append(b, 0)
	}
	b[start] = '{' // in place of the first comma
	if b = append(b, '}'); e == JSON {
		return b, nil
	}
	packed, err := jsonToMsgpack(b[start:])
	return append(b[:start], packed...), err
}

func omitted(f *field, v reflect.Value) bool {
	return v.IsZero() || f.options == "omitempty" && v.Kind() == reflect.Slice && v.Len() == 0
}

func appendValue(b []byte, v reflect.Value) ([]byte, error) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		b, _ = jsontext.AppendQuote(b, v.String()) // the error says that it mended invalid UTF-8
		return b, nil
	case v.CanInt():
		return strconv.AppendInt(b, v.Int(), 10), nil
	case kind == reflect.Pointer && !v.IsNil():
		return appendValue(b, v.Elem())
	}
	value := v.Addr().Interface()
	if t, ok := value.(*time.Time); ok {
		b, err := t.AppendText(append(b, '"'))
		return append(b, '"'), err
	}
	data, err := json.Marshal(value, mendUTF8)
	return append(b, data...), err
}
