package codec

import (
	"encoding"
	"reflect"
	"strings"
	"sync"
)

// A field is a struct's, as its json tag describes it.
type field struct {
	name  string
	index []int
}

func (f *field) of(v reflect.Value) reflect.Value {
	if len(f.index) == 1 {
		return v.Field(f.index[0])
	}
	return v.FieldByIndex(f.index)
}

var knownFields sync.Map // reflect.Type → []field

// fieldsOf returns nil for a struct that is best left to the library: one that encodes itself, such as
// a time, or that has a field with no name in its tag other than a plainly embedded struct.
func fieldsOf(t reflect.Type) []field {
	if known, ok := knownFields.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "-" || !f.IsExported() || name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct {
			continue
		}
		if name == "" || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
			fields = nil
			break
		}
		fields = append(fields, field{name, f.Index})
	}
	knownFields.Store(t, fields)
	return fields
}
