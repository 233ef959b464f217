package tools

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/flowfleet/flowfleet/runtimes"
)

// anyObject is the schema of a tool that gives none.
const anyObject = `{"type":"object","properties":{}}`

// CheckSchema reports why text cannot be a tool's input schema, if it cannot.
func CheckSchema(text jsontext.Value) error {
	_, err := schemaCompiler(runtimes.CompileSchema).forTool(text)
	return err
}

type schemaCompiler func(jsontext.Value) (*jsonschema.Resolved, error)

func (compile schemaCompiler) forTool(text jsontext.Value) (*jsonschema.Resolved, error) {
	resolved, err := compile(text)
	if err != nil {
		return nil, err
	}
	// A root with no type will do if it says what it takes in another way, or takes anything.
	root := resolved.Schema()
	untyped := root.Type == "" && root.Types == nil && text.Kind() == '{'
	if root.Type != "object" && !slices.Contains(root.Types, "object") && !untyped {
		return nil, errors.New(`must have the type "object"`)
	}
	return resolved, nil
}
