package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

// A value is a node as one field sees it. Through aliases, several fields may share a node.
type value struct {
	place
	*node
}

// keys maps each key that a map may have to what reads its value.
type keys map[string]func(value) error

// into returns a reader that stores what read makes of a value.
func into[T any](dst *T, read func(value) (T, error)) func(value) error {
	return func(v value) (err error) {
		*dst, err = read(v)
		return err
	}
}

// optional adapts a reader to a field in which nil means unset.
func optional[T any](read func(value) (T, error)) func(value) (*T, error) {
	return func(v value) (*T, error) {
		x, err := read(v)
		return &x, err
	}
}

// listOf returns a reader of lists. An empty list comes back empty, not nil.
func listOf[T any](read func(value) (T, error)) func(value) ([]T, error) {
	return func(v value) ([]T, error) {
		items, err := v.items()
		if err != nil {
			return nil, err
		}
		list := make([]T, len(items))
		for i, item := range items {
			if list[i], err = read(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
}

// mapOf returns a reader of maps whose keys pass check. An empty map comes back nil.
func mapOf[T any](check func(key string) error, read func(value) (T, error)) func(value) (map[string]T, error) {
	return func(v value) (map[string]T, error) {
		var m map[string]T
		if len(v.members) > 0 {
			m = make(map[string]T, len(v.members))
		}
		return m, v.each(func(key string, v value) (err error) {
			if err := check(key); err != nil {
				return v.errorf("the name %w", err)
			}
			m[key], err = read(v)
			return err
		})
	}
}

// named returns a reader of a section whose keys are names of the operator's choosing.
func named(add func(name string, v value) error) func(value) error {
	return func(section value) error {
		return section.each(func(name string, v value) error {
			if err := flow.CheckName(name); err != nil {
				return v.errorf("the name %w", err)
			}
			return add(name, v)
		})
	}
}

// decode reads a map with fixed keys.
func (v value) decode(known keys) error {
	return v.each(func(key string, v value) error {
		if read, ok := known[key]; ok {
			return read(v)
		}
		return v.errorf("unknown key; the keys allowed here are %s", listKeys(known))
	})
}

// each visits the entries of a map in the file's order. A key with no value is an empty map.
func (v value) each(visit func(key string, v value) error) error {
	if v.kind != mapKind && !v.null() {
		return v.errorf("must be a map of keys and values, not %s", v.describe())
	}
	for _, m := range v.members {
		// With no space after its colon, a key has swallowed its value, which may be a secret.
		if key, _, glued := strings.Cut(m.key, ":"); glued && m.kind == absentKind {
			return v.child(key, m.line).errorf("a space must follow the colon; if the colon is part of the key, give it a value")
		}
		if err := visit(m.key, value{v.child(m.key, m.line), m.node}); err != nil {
			return err
		}
	}
	return nil
}

// items returns the items of a list. A key with no value is an empty list.
func (v value) items() ([]value, error) {
	if v.kind != listKind && !v.null() {
		return nil, v.errorf("must be a list, such as [a, b], not %s", v.describe())
	}
	items := make([]value, len(v.members))
	for i, m := range v.members {
		items[i] = value{v.item(i, m.line), m.node}
	}
	return items, nil
}

// get returns the value of a key in a map.
func (v value) get(key string) (value, bool) {
	for _, m := range v.members {
		if m.key == key {
			return value{v.child(key, m.line), m.node}, true
		}
	}
	return value{}, false
}

// require checks that a map has all the given keys.
func (v value) require(keys ...string) error {
	for _, key := range keys {
		if _, ok := v.get(key); !ok {
			return v.child(key, v.line).errorf("is required")
		}
	}
	return nil
}

func (v value) null() bool { return v.kind == absentKind || v.kind == nullKind }

func (v value) describe() string {
	switch v.kind {
	case listKind:
		return "a list"
	case mapKind:
		return "a map"
	default:
		return "a single value"
	}
}

func listKeys[T any](m map[string]T) string {
	if len(m) == 0 {
		return "none"
	}
	return strings.Join(slices.Sorted(maps.Keys(m)), ", ")
}
