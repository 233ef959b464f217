// Package clitest stands in for a program, in the tests of the runtimes that run one.
package clitest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// The script notes all that it was given, including the files in its directory, and then plays.
const script = `to=$0 exit=$1; shift
printf '%s\n' "$@" >"$to/args"; env >"$to/env"; cat >"$to/stdin"; cat ./* >"$to/files" 2>/dev/null
cat "$to/stdout"; cat "$to/stderr" >&2
[ "$exit" != hang ] || exec sleep 1000
exit "$exit"`

// A Fake is what a program does, whatever it is asked.
type Fake struct {
	Stdout, Stderr string
	Exit           int
	// Hang means that it never exits.
	Hang bool
}

// Capture returns the output of a real run, from testdata.
func Capture(t *testing.T, name string, exit int) Fake {
	t.Helper()
	path := filepath.Join("testdata", name)
	if _, err := os.Stat(path + ".stdout"); err != nil {
		t.Fatal(err)
	}
	return Fake{Stdout: read(t, path+".stdout"), Stderr: read(t, path+".stderr"), Exit: exit}
}

// Install returns a configuration that runs the fake, and a record of its last run.
func (f Fake) Install(t *testing.T) (process.Config, Record) {
	t.Helper()
	dir, exit := t.TempDir(), strconv.Itoa(f.Exit)
	if f.Hang {
		exit = "hang"
	}
	for name, text := range map[string]string{"stdout": f.Stdout, "stderr": f.Stderr} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return process.Config{
		Command: []string{"/bin/sh", "-c", script, dir, exit},
		Env:     map[string]string{"PATH": "/usr/bin:/bin"},
	}, Record{t, dir}
}

// Start installs the fake behind a runtime, after any changes to the configuration.
func Start[R runtimes.Runtime](t *testing.T, build func(process.Config) (R, error), f Fake, changes ...func(*process.Config)) (R, Record) {
	t.Helper()
	cfg, record := f.Install(t)
	for _, change := range changes {
		change(&cfg)
	}
	rt, err := build(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return rt, record
}

// A Record is what a [Fake] was given. Each part is empty if it has not run.
type Record struct {
	t   *testing.T
	dir string
}

// Args returns the arguments, joined by spaces.
func (r Record) Args() string { return strings.ReplaceAll(r.part("args"), "\n", " ") }

// Env returns the environment, a variable to a line.
func (r Record) Env() string { return r.part("env") }

// Stdin returns the input.
func (r Record) Stdin() string { return r.part("stdin") }

// Files returns the contents of the files in its directory.
func (r Record) Files() string { return r.part("files") }

// All returns whatever could have reached a provider.
func (r Record) All() string { return r.Args() + r.Stdin() + r.Files() }

func (r Record) part(name string) string { return read(r.t, filepath.Join(r.dir, name)) }

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(data)
}
