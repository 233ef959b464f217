package runtimes

import (
	"bytes"
	"cmp"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/flowfleet/flowfleet/runtimes/internal/memo"
)

// The limits on a schema, and on a value that is validated.
const (
	MaxSchemaBytes = 256 << 10
	MaxJSONDepth   = 64
)

var errTooDeep = fmt.Errorf("nested more than %d levels deep", MaxJSONDepth)

// ValidateJSON reports why value is not JSON that fits the schema. The error may quote the value.
func ValidateJSON(schema, value jsontext.Value) error {
	resolved, err := CompileSchema(schema)
	if err != nil {
		return err
	}
	decoded, err := DecodeJSON(value)
	if err != nil {
		return fmt.Errorf("not JSON: %w", innermost(err))
	}
	return resolved.Validate(decoded)
}

// DecodeJSON returns a value in the form that a compiled schema validates. It refuses one so deep
// that validation could overflow the stack.
func DecodeJSON(value jsontext.Value) (decoded any, err error) {
	if tooDeep(value) {
		return nil, errTooDeep
	}
	err = json.Unmarshal(value, &decoded)
	return decoded, err
}

func tooDeep(text []byte) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= MaxJSONDepth {
		return false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	for dec.StackDepth() <= MaxJSONDepth {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// innermost drops the layers of an error that speak of Go types and offsets.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// CompileSchema prepares a JSON Schema for validation, or says why it cannot be used. The schema
// need not be trusted: no reference that leads outside it is followed, and one that is accepted
// does a bounded amount of work for each part of a value from [DecodeJSON].
//
// Results are remembered and shared, and must not be changed.
func CompileSchema(text jsontext.Value) (*jsonschema.Resolved, error) {
	c := ownSchemas.Get(text)
	return c.resolved, c.err
}

// CompileRemoteSchema is [CompileSchema] for the schema of a server that checks its own input. It
// leaves to that server a pattern that needs more than RE2, and reads any draft as the nearest that
// it knows.
func CompileRemoteSchema(text jsontext.Value) (*jsonschema.Resolved, error) {
	c := remoteSchemas.Get(text)
	return c.resolved, c.err
}

type compiled struct {
	resolved *jsonschema.Resolved
	err      error
}

var ownSchemas, remoteSchemas = schemaTable(false), schemaTable(true)

func schemaTable(remote bool) *memo.Table[compiled] {
	return &memo.Table[compiled]{Limit: 64 << 20, Make: func(text []byte) (compiled, int) {
		graph := schemaGraph{remote: remote}
		resolved, err := graph.compile(text)
		return compiled{resolved, err}, len(text) + graph.footprint
	}}
}

func (g *schemaGraph) compile(text []byte) (*jsonschema.Resolved, error) {
	root, err := parseSchema(text)
	if err != nil {
		return nil, err
	}
	if g.remote {
		root.Schema = nearestDraft(root.Schema)
	}
	// Validate is the only place where the library checks the draft, so ask it about a schema
	// that can fail in no other way.
	draft, err := (&jsonschema.Schema{Schema: root.Schema}).Resolve(nil)
	if err != nil {
		return nil, err
	}
	if err := draft.Validate(nil); err != nil {
		return nil, err
	}
	if err := g.build(root); err != nil {
		return nil, err
	}
	if err := g.checkCost(len(text)); err != nil {
		return nil, err
	}
	return root.Resolve(nil)
}

func parseSchema(text []byte) (*jsonschema.Schema, error) {
	if len(text) > MaxSchemaBytes {
		return nil, fmt.Errorf("has %d bytes; a schema may have %d KiB", len(text), MaxSchemaBytes>>10)
	}
	if tooDeep(text) {
		return nil, errTooDeep
	}
	var root jsonschema.Schema
	if err := json.Unmarshal(text, &root); err != nil {
		if mismatch, ok := errors.AsType[*jsonv1.UnmarshalTypeError](err); ok { // Its text is about Go types.
			keyword := cmp.Or(mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:], "a schema")
			err = fmt.Errorf("found a JSON %s where %s takes something else", mismatch.Value, keyword)
		}
		return nil, fmt.Errorf("not a JSON Schema: %w", innermost(err))
	}
	return &root, nil
}

func nearestDraft(uri string) string {
	if isDraft7(uri) || strings.Contains(uri, "2019-09") {
		return "http://json-schema.org/draft-07/schema#"
	}
	return ""
}

// isDraft7 also holds for the drafts before it.
func isDraft7(uri string) bool { return strings.Contains(uri, "/draft-0") }
