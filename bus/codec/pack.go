package codec

import (
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
)

// pack writes what the library would, less the fields that are zero. The library's own way to leave
// those out allocates for every field, and a journal's records are mostly such fields.
func pack(enc *msgpack.Encoder, v reflect.Value) error {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return enc.EncodeString(v.String())
	case kind == reflect.Int:
		return enc.EncodeInt(v.Int())
	case kind == reflect.Pointer && !v.IsNil() && v.Elem().Kind() == reflect.Struct:
		return pack(enc, v.Elem())
	case kind == reflect.Slice && v.Len() > 0 && holdsStruct(v.Type().Elem()):
		err := enc.EncodeArrayLen(v.Len())
		for i := 0; i < v.Len() && err == nil; i++ {
			err = pack(enc, v.Index(i))
		}
		return err
	case kind == reflect.Struct:
		if fields := fieldsOf(v.Type()); fields != nil {
			return packStruct(enc, v, fields)
		}
	}
	return enc.EncodeValue(v)
}

func holdsStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}

func packStruct(enc *msgpack.Encoder, v reflect.Value, fields []field) error {
	set := make([]*field, 0, 32) // small enough for the stack
	for i := range fields {
		if !fields[i].of(v).IsZero() {
			set = append(set, &fields[i])
		}
	}
	err := enc.EncodeMapLen(len(set))
	for i := 0; i < len(set) && err == nil; i++ {
		if err = enc.EncodeString(set[i].name); err == nil {
			err = pack(enc, set[i].of(v))
		}
	}
	return err
}
