package codec

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// explain words a decoding error for someone who has never seen our Go types.
func explain(err *json.SemanticError) error {
	field := path(err.JSONPointer)
	switch {
	case err.GoType == reflect.TypeFor[[]byte]():
		return fmt.Errorf("%.200s must be base64, with no data: in front", field)
	case errors.Is(err.Err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %.200q", field)
	case err.Err == nil, errors.Is(err.Err, strconv.ErrSyntax):
		return fmt.Errorf("%.200s must be %s", field, describe(err.GoType))
	}
	return fmt.Errorf("%.200s: %w", field, err.Err)
}

func within(pointer jsontext.Pointer) string {
	if pointer == "" {
		return ""
	}
	return fmt.Sprintf(", in %.200q", path(pointer))
}

// path writes /input/0/role as input[0].role.
func path(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the body"
	}
	var b strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			b.WriteString("[" + token + "]")
		} else {
			b.WriteString("." + token)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Uint64:
		return "a whole number from 0"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}
