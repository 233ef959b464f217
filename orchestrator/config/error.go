package config

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/flowfleet/flowfleet/flow"
)

// An Error is a fault in the config. It never quotes a line of the file, which may hold a secret.
type Error struct {
	// File is the path as it was given, or "" if there is no file.
	File string
	// Line is 0 if the fault is with the file as a whole.
	Line int
	// Field is a path such as agents.main.model, or "" if the file could not be parsed that far.
	Field string
	Err   error
}

// Error returns one line, such as "fleet.yaml:12: agents.main.model: cause".
func (e *Error) Error() string {
	var b strings.Builder
	if e.Line > 0 {
		fmt.Fprintf(&b, "%s:%d: ", e.File, e.Line)
	} else if e.File != "" {
		b.WriteString(e.File + ": ")
	}
	if e.Field != "" {
		b.WriteString(e.Field + ": ")
	}
	b.WriteString(e.Err.Error())
	return strings.ReplaceAll(b.String(), "\n", " ")
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// A place is where in the file something was written.
type place struct {
	file  string
	line  int
	field string
}

func (p place) wrap(err error) error {
	if err == nil {
		return nil
	}
	return &Error{File: p.file, Line: p.line, Field: p.field, Err: err}
}

func (p place) errorf(format string, args ...any) error { return p.wrap(fmt.Errorf(format, args...)) }

func (p place) onLine(line int) place { return place{p.file, line, p.field} }

func (p place) item(i, line int) place {
	return place{p.file, line, fmt.Sprintf("%s[%d]", p.field, i)}
}

// child shows only the first word of the key: a line such as TOKEN=secret is all key to YAML.
func (p place) child(key string, line int) place {
	for i, r := range key {
		if r == '=' || unicode.IsSpace(r) || !unicode.IsPrint(r) || i > flow.MaxNameBytes {
			key = key[:i] + "…"
			break
		}
	}
	if p.field != "" {
		key = p.field + "." + key
	}
	return place{p.file, line, key}
}
