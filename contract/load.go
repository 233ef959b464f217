package contract

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxFileSize = 64 << 10

// Load reads a valid policy from a regular file of at most 64 KiB of UTF-8 JSON. An error in its
// content reads "FILE:LINE: FIELD CAUSE" and wraps a [*Violation].
func Load(path string) (*Policy, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return nil, errorAt(path, nil, &fault{"", "is in UTF-16; save it as UTF-8"})
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))

	// Only the parser knows where a syntax error is; any other fault is found by its field.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](json.Unmarshal(data, new(jsontext.Value))); ok {
		return nil, errorAt(path, data[:syntax.ByteOffset], syntaxFault(syntax))
	}
	policy, f := decodePolicy(data)
	if f == nil {
		f = policy.validate()
	}
	if f != nil {
		return nil, errorAt(path, data[:offsetOf(data, f.at)], f)
	}
	return &policy, nil
}

func readFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: a policy must be a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: a policy must not be larger than 64 KiB", path)
	}
	return data, err
}

// errorAt reports a fault that lies just after the text before.
func errorAt(path string, before []byte, f *fault) error {
	return fmt.Errorf("%s:%d: %w", path, 1+bytes.Count(before, []byte("\n")), f.violation())
}

// offsetOf returns where a field starts or, if it is missing, where the object that lacks it does.
func offsetOf(data []byte, field jsontext.Pointer) (offset int64) {
	dec := jsontext.NewDecoder(bytes.NewReader(data))
	depth := -1
	for {
		if _, err := dec.ReadToken(); err != nil {
			return offset
		}
		if at := dec.StackPointer(); len(at) > depth && at.Contains(field) {
			depth, offset = len(at), dec.InputOffset()
		}
	}
}
