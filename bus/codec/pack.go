package codec

import (
	"encoding"
	"reflect"
	"strings"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// pack writes what the library would, less the fields that are zero. The library's own way to leave
// those out allocates for every field, and a journal's records are mostly such fields.
func pack(enc *msgpack.Encoder, v reflect.Value) error {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return enc.EncodeString(v.String())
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

func packStruct(enc *msgpack.Encoder, v reflect.Value, fields []packedField) error {
	set := make([]*packedField, 0, 32) // small enough for the stack
	for i := range fields {
		if !v.FieldByIndex(fields[i].index).IsZero() {
			set = append(set, &fields[i])
		}
	}
	err := enc.EncodeMapLen(len(set))
	for i := 0; i < len(set) && err == nil; i++ {
		if err = enc.EncodeString(set[i].name); err == nil {
			err = pack(enc, v.FieldByIndex(set[i].index))
		}
	}
	return err
}

type packedField struct {
	name  string
	index []int
}

var packedFields sync.Map // reflect.Type → []packedField

// fieldsOf returns nil for a struct that is best left to the library: one that encodes itself, such as
// a time, or that has a field with no name in its tag other than a plainly embedded struct.
func fieldsOf(t reflect.Type) []packedField {
	if known, ok := packedFields.Load(t); ok {
		return known.([]packedField)
	}
	var fields []packedField
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "-" || !f.IsExported() || name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct {
			continue
		}
		if name == "" || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
			fields = nil
			break
		}
		fields = append(fields, packedField{name, f.Index})
	}
	packedFields.Store(t, fields)
	return fields
}
