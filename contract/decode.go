package contract

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// UnmarshalJSON is strict whatever the options of the decoder around it, because a key that is
// silently dropped or overridden is a rule that nobody enforces. It checks the shape and leaves
// the rest to [Snapshot]. Its error is a [*Violation].
func (p *Policy) UnmarshalJSON(data []byte) error {
	decoded, f := decodePolicy(data)
	if f != nil {
		return f.violation()
	}
	*p = decoded
	return nil
}

func decodePolicy(data []byte) (Policy, *fault) {
	var p Policy
	f := decodeObject("", data, []member{
		{name: "maxOutputTokens", decode: scalar(&p.MaxOutputTokens, validLimit, mustBeLimit)},
		{name: "allowedModels", decode: list(&p.AllowedModels, model)},
		{name: "allowedProviders", decode: list(&p.AllowedProviders, text)},
		{name: "allowedAuthOrigins", decode: list(&p.AllowedAuthOrigins, text)},
		{name: "thinking", decode: scalar(&p.Thinking, nil, "must be true or false")},
		{name: "thinkingLevel", decode: scalar(&p.ThinkingLevel, Level.Valid, mustBeLevel), optional: true},
	})
	return p, f
}

// A decoder stores the JSON value found at a place in the policy.
type decoder func(at jsontext.Pointer, value jsontext.Value) *fault

type member struct {
	name     string
	decode   decoder
	optional bool
}

// decodeObject takes the members in the order given, so the fault that it reports does not depend
// on the order of the document.
func decodeObject(at jsontext.Pointer, value jsontext.Value, members []member) *fault {
	var values map[string]jsontext.Value
	err := json.Unmarshal(value, &values)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntaxFault(syntax)
	}
	if err != nil || values == nil {
		return &fault{at, "must be a JSON object"}
	}
	keys := slices.Sorted(maps.Keys(values))
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.name
	}
	unknown := slices.IndexFunc(keys, func(key string) bool { return !slices.Contains(names, key) })
	for _, m := range members {
		for _, key := range keys {
			if key != m.name && strings.EqualFold(key, m.name) {
				return &fault{at.AppendToken(key), "must be written " + m.name}
			}
		}
		if value, ok := values[m.name]; ok {
			if f := m.decode(at.AppendToken(m.name), value); f != nil {
				return f
			}
		} else if !m.optional && unknown >= 0 { // most likely the one is a misspelling of the other
			return &fault{at.AppendToken(m.name), fmt.Sprintf("is required, and %.64q is an unknown field", keys[unknown])}
		} else if !m.optional {
			return &fault{at.AppendToken(m.name), "is required"}
		}
	}
	if unknown >= 0 {
		return &fault{at.AppendToken(keys[unknown]), "is an unknown field; the fields are " + strings.Join(names, ", ")}
	}
	return nil
}

func syntaxFault(err *jsontext.SyntacticError) *fault {
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return &fault{err.JSONPointer, "is given more than once"}
	}
	return &fault{"", "is not valid JSON: " + err.Err.Error()}
}

// scalar decodes into dst a value that is not null and that valid, if given, accepts.
func scalar[T any](dst *T, valid func(T) bool, reason string) decoder {
	return func(at jsontext.Pointer, value jsontext.Value) *fault {
		if value.Kind() == 'n' || json.Unmarshal(value, dst) != nil || valid != nil && !valid(*dst) {
			return &fault{at, reason}
		}
		return nil
	}
}

func list[T any](dst *[]T, item func(*T) decoder) decoder {
	return func(at jsontext.Pointer, value jsontext.Value) *fault {
		var values []jsontext.Value
		if f := scalar(&values, nil, "must be a list")(at, value); f != nil {
			return f
		}
		*dst = make([]T, len(values))
		for i, value := range values {
			if f := item(&(*dst)[i])(element(at, i), value); f != nil {
				return f
			}
		}
		return nil
	}
}

func text(dst *string) decoder { return scalar(dst, nil, "must be a string") }

func model(dst *Model) decoder {
	return func(at jsontext.Pointer, value jsontext.Value) *fault {
		return decodeObject(at, value, []member{
			{name: "provider", decode: text(&dst.Provider)},
			{name: "id", decode: text(&dst.ID)},
		})
	}
}
