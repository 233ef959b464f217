package process_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/process"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(script string) process.Config {
	return process.Config{Command: []string{"/bin/sh", "-c", script, "sh"}, Env: map[string]string{"PATH": "/usr/bin:/bin"}}
}

func run(ctx context.Context, t *testing.T, cfg process.Config, call *process.Call) (lines []string, exit process.Exit, err error) {
	t.Helper()
	program, err := process.New(cfg, process.Profile{Usual: "no-such-program", Inherit: []string{"OWN_KEY", "REMOVED"}})
	must(t, err)
	if call.Stdout == nil {
		call.Stdout = func(line []byte) error {
			lines = append(lines, string(line))
			return nil
		}
	}
	exit, err = program.Run(ctx, call)
	return lines, exit, err
}

// lifeline returns a named pipe for a program to hold open, and a channel that is closed once every
// process that did so has gone.
func lifeline(t *testing.T) (path string, opened, gone <-chan struct{}) {
	path = filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	first, last := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(last)
		pipe, err := os.Open(path)
		close(first)
		if err == nil {
			_, err = io.Copy(io.Discard, pipe)
			err = errors.Join(err, pipe.Close())
		}
		if err != nil {
			t.Error(err)
		}
	}()
	return path, first, last
}

func TestInputArgumentsAndExit(t *testing.T) {
	call := &process.Call{Args: []string{"$HOME; *"}, Stdin: []byte("one\r\n\n two")}
	lines, exit, err := run(t.Context(), t, shell(`echo "$1"; cat; echo oops >&2; exit 3`), call)
	must(t, err)
	if !slices.Equal(lines, []string{"$HOME; *", "one", "two"}) || exit != (process.Exit{Code: 3, Stderr: "oops\n"}) {
		t.Errorf("got %q, %+v", lines, exit)
	}
}

func TestEnvironmentIsAnAllowlist(t *testing.T) {
	t.Setenv("HOME", "not through Getenv")
	worker := map[string]string{"OWN_KEY": "own", "OTHER_KEY": "other", "NATS_URL": "nats", "REMOVED": "x", "TZ": "UTC"}
	cfg := process.Config{
		Command: []string{"/usr/bin/env"},
		Getenv:  func(name string) string { return worker[name] },
		Env:     map[string]string{"ADDED": "config", "FORCED": "config", "REMOVED": ""},
	}
	lines, _, err := run(t.Context(), t, cfg, &process.Call{Env: map[string]string{"FORCED": "call"}})
	must(t, err)
	if slices.Sort(lines); !slices.Equal(lines, []string{"ADDED=config", "FORCED=call", "OWN_KEY=own", "TZ=UTC"}) {
		t.Errorf("got %q", lines)
	}
	if lines, _, err = run(t.Context(), t, process.Config{Command: cfg.Command}, &process.Call{}); err != nil || len(lines) > 0 {
		t.Errorf("with nothing allowed got %d variables, %v", len(lines), err)
	}
}

func TestDirectoryIsPrivateAndRemoved(t *testing.T) {
	call := &process.Call{}
	file := call.File("schema.json", []byte("{}\n"))
	call.Args = []string{file}
	lines, _, err := run(t.Context(), t, shell(`ls; cat "$1"; ls -ld . "$1" | cut -c1-10`), call)
	must(t, err)
	if !slices.Equal(lines, []string{"schema.json", "{}", "drwx------", "-rw-------"}) {
		t.Errorf("got %q", lines)
	}
	if _, err := os.Stat(filepath.Dir(file)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the directory is still there: %v", err)
	}
}

func TestFindingTheProgram(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("/bin/sh", filepath.Join(dir, "mine")))
	for _, cfg := range []process.Config{
		{Command: []string{"./mine", "-c", "[ -h mine ]"}, Dir: dir},
		{Command: []string{"mine", "-c", ":"}, Env: map[string]string{"PATH": "/nowhere:" + dir}},
	} {
		if _, exit, err := run(t.Context(), t, cfg, &process.Call{}); err != nil || exit.Code != 0 {
			t.Errorf("%q: got %+v, %v", cfg.Command, exit, err)
		}
	}
	for _, cfg := range []process.Config{
		{Env: map[string]string{"PATH": dir}},
		{Command: []string{"sh"}}, // Our own PATH is not looked at.
		{Command: []string{"/bin/sh"}, Dir: filepath.Join(dir, "missing")},
	} {
		_, _, err := run(t.Context(), t, cfg, &process.Call{})
		if f := runtimetest.WantFailure(t, err, runtimes.ProviderUnavailable, false, "cannot"); strings.Contains(f.Message, dir) {
			t.Errorf("%q names a directory", f.Message)
		}
	}
	_, _, err := run(t.Context(), t, shell(":"), &process.Call{Args: []string{strings.Repeat("x", 8<<20)}})
	_ = runtimetest.WantFailure(t, err, runtimes.InvalidRequest, false, "too large")
}

func TestBadConfig(t *testing.T) {
	for _, cfg := range []process.Config{
		{Command: []string{""}}, {Timeout: -1}, {StructuredOutput: "maybe"},
		{Env: map[string]string{"A=B": ""}}, {Env: map[string]string{"A": "\x00"}},
	} {
		if _, err := process.New(cfg, process.Profile{Usual: "program"}); err == nil {
			t.Errorf("%+v was accepted", cfg)
		}
	}
}

func TestTheWholeGroupEnds(t *testing.T) {
	errRefused := errors.New("refused")
	for name, test := range map[string]struct {
		then   string
		onLine func(cancel func()) error
		want   func(process.Exit, error) bool
	}{
		"on exit":   {"exit", func(func()) error { return nil }, func(e process.Exit, err error) bool { return err == nil && e == process.Exit{} }},
		"on enough": {"wait", func(func()) error { return process.ErrEnough }, func(e process.Exit, err error) bool { return err == nil && e.Stopped }},
		"on error":  {"wait", func(func()) error { return errRefused }, func(_ process.Exit, err error) bool { return errors.Is(err, errRefused) }},
		"on abort": {"wait", func(cancel func()) error { cancel(); return nil }, func(_ process.Exit, err error) bool {
			return err != nil && runtimes.AsFailure(err).Code == runtimes.Aborted
		}},
	} {
		t.Run(name, func(t *testing.T) {
			pipe, _, gone := lifeline(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			call := &process.Call{Args: []string{pipe}, Stdout: func([]byte) error { return test.onLine(cancel) }}
			_, exit, err := run(ctx, t, shell(`trap '' TERM; exec 3>"$1"; sleep 1000 & echo started; `+test.then), call)
			if !test.want(exit, err) {
				t.Errorf("got %+v, %v", exit, err)
			}
			<-gone
		})
	}
}

func TestDeadline(t *testing.T) {
	cfg := shell("sleep 1000")
	cfg.Timeout = 20 * time.Millisecond
	_, _, err := run(t.Context(), t, cfg, &process.Call{Stdin: make([]byte, 1<<20)})
	_ = runtimetest.WantFailure(t, err, runtimes.ProviderUnavailable, true, "did not finish in 20ms")
}

func TestRetrying(t *testing.T) {
	for _, test := range []struct {
		script string
		grace  time.Duration
		want   bool
	}{
		{"echo failed >&2; sleep 1000", time.Millisecond, true},
		{"echo failed >&2; echo failed >&2; sleep 1000", time.Hour, true},
		{"echo failed >&2; echo other >&2", time.Hour, false},
	} {
		call := &process.Call{Grace: test.grace, Retrying: func(line []byte) bool { return string(line) == "failed" }}
		if _, exit, err := run(t.Context(), t, shell(test.script), call); err != nil || exit.Stopped != test.want {
			t.Errorf("%s: got %+v, %v", test.script, exit, err)
		}
	}
}

func TestOutputIsBounded(t *testing.T) {
	for name, script := range map[string]string{
		"a line of 10 MB": "head -c 10000000 /dev/zero; echo",
		"an endless line": "cat /dev/zero",
		"endless stdout":  `yes "$(printf %08000d 0)"`,
		"endless stderr":  `yes "$(printf %08000d 0)" >&2`,
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, _, err := run(t.Context(), t, shell(script), &process.Call{Stdout: func([]byte) error { return nil }})
			_ = runtimetest.WantFailure(t, err, runtimes.RuntimeFailure, false, "too large")
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 3*process.MaxLineBytes {
				t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
			}
		})
	}
}

func TestBothEndsOfStderrAreKept(t *testing.T) {
	_, exit, err := run(t.Context(), t, shell("exec >&2; echo first; yes filler | head -n 20000; echo last"), &process.Call{})
	must(t, err)
	if text := exit.Stderr; len(text) != 32<<10 || !strings.HasPrefix(text, "first\n") || !strings.HasSuffix(text, "last\n") {
		t.Errorf("got %d bytes: %.20q", len(text), text)
	}
}

func Example() {
	program, err := process.New(process.Config{Command: []string{"/bin/cat"}}, process.Profile{})
	if err != nil {
		panic(err)
	}
	exit, err := program.Run(context.Background(), &process.Call{
		Stdin: []byte("a prompt"),
		Stdout: func(line []byte) error {
			_, err := fmt.Printf("%s\n", line)
			return err
		},
	})
	fmt.Println(exit.Code, err)
	// Output:
	// a prompt
	// 0 <nil>
}
