package tools

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/flowfleet/flowfleet/runtimes"
)

// anyObject is the schema of a tool that gives none. Some providers insist on "properties".
const anyObject = `{"type":"object","properties":{}}`

// CheckSchema reports why text cannot be a tool's input schema, if it cannot.
func CheckSchema(text jsontext.Value) error {
	_, err := compileSchema(text)
	return err
}

func compileSchema(text jsontext.Value) (*jsonschema.Resolved, error) {
	resolved, err := runtimes.CompileSchema(text)
	if err == nil && resolved.Schema().Type != "object" {
		return nil, errors.New(`must have the type "object"`)
	}
	return resolved, err
}
