package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/flowfleet/flowfleet/contract"
)

const maxFileBytes = 1 << 20

// lineEnds makes a file mean the same whichever system saved it.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns a file's text in UTF-8, with \n for its line ends.
func readText(path string) (string, error) {
	at := place{file: path}
	data, err := readHead(path, maxFileBytes+1)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", at.wrap(err)
	}
	if len(data) > maxFileBytes {
		return "", at.errorf("the file is larger than the limit of %d MiB", maxFileBytes>>20)
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return "", at.wrap(err)
	}
	text := lineEnds.Replace(string(data))
	for line := range strings.Lines(text) {
		if at.line++; !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", at.errorf("this is not UTF-8 text; save the file as UTF-8")
		}
	}
	return text, nil
}

func readHead(path string, n int64) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // The operator chose it.
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	return io.ReadAll(io.LimitReader(file, n))
}

// path reads a path and makes it absolute.
func (c *Config) path(v value) (string, error) {
	path, err := v.word()
	switch {
	case err != nil:
		return "", err
	case strings.HasPrefix(path, "~/") || strings.Contains(path, "${"):
		return "", v.errorf("~ and ${VAR} are not expanded in a path; write it in full, or relative to this file")
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Join(c.dir, path), nil
}

// promptFile reads the prompt that v names, less the white space that an editor puts after it.
func (c *Config) promptFile(v value) (string, error) {
	path, err := c.path(v)
	if err != nil {
		return "", err
	}
	text, err := readText(path)
	if err != nil {
		return "", v.wrap(err)
	}
	if strings.TrimSpace(text) == "" {
		return "", v.errorf("%s: the file is empty", path)
	}
	return strings.TrimRight(text, " \t\n"), nil
}

// contractFile reads the policy that v names.
func (c *Config) contractFile(v value) (*contract.Policy, error) {
	path, err := c.path(v)
	if err != nil {
		return nil, err
	}
	policy, err := contract.Load(path)
	return policy, v.wrap(err)
}
