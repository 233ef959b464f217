package tools

import (
	"context"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// Func makes a tool of a Go function. Its claim is [Global] until the caller sets another.
//
// The schema is derived from In, which is a struct or a map: a field is required unless its json
// tag says omitempty or omitzero, and its jsonschema tag describes it to the model. If In has no
// JSON form, [NewCatalog] says so.
func Func[In any](name, description string, fn func(context.Context, Call, In) (string, error)) Tool {
	tool := Tool{Name: name, Description: description}
	var err error
	if tool.InputSchema, err = schemaFor[In](); err != nil {
		tool.err = fmt.Errorf("cannot take %v as arguments: %w", reflect.TypeFor[In](), err)
	}
	tool.Run = func(ctx context.Context, call Call) (string, error) {
		var in In
		if err := json.Unmarshal(call.Args, &in); err != nil {
			return "", fmt.Errorf("invalid arguments for %s: %w", name, err)
		}
		return fn(ctx, call, in)
	}
	return tool
}

func schemaFor[In any]() (jsontext.Value, error) {
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[[]byte](): {Type: "string", ContentEncoding: "base64"},
		},
	})
	if err != nil {
		return nil, err
	}
	// Some types have a schema and yet no JSON form, such as a time.Duration with no format.
	if _, err := json.Marshal(new(In)); err != nil {
		return nil, err
	}
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{} // See anyObject.
	}
	return json.Marshal(schema)
}
