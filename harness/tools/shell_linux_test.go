//go:build amd64 || arm64

package tools_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/sandbox/jail"
	"github.com/flowfleet/flowfleet/harness/sandbox/scratch"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestShell(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("WORKER_KEY", "secret")
	shell := func(command, want string) exchange {
		return exchange{"shell", `{"command":` + strconv.Quote(command) + `}`, want}
	}
	ends := strings.Repeat("y\n", 2<<20)
	converse(t, workspaceIn(t, t.TempDir()), []exchange{
		shell("echo hello >greeting; touch ~/.history $TMPDIR/temp", "[no output]"),
		{"read_file", `{"path":"greeting"}`, "hello\n"},
		shell("ls -A ~; cat; echo key=$WORKER_KEY", "key=\n"),
		shell("echo out; echo err >&2; exit 3", "error: exit status 3\nout\nerr\n"),
		shell("yes | head -c 8390032", ends+"\n[1424 bytes of output are left out]\n"+ends),
		shell(strings.Repeat("x", 121<<10), "error: a command may have 120 KiB; put a longer one in a file with write_file"),
	})
	left, _ := filepath.Glob(scratch.Area() + "/*")
	check.Equal(t, "temporary directories", left, nil)
}

func TestShellKeepsALedger(t *testing.T) {
	granted := t.TempDir()
	t.Setenv("HOME", granted+"/home")
	must(t, os.CopyFS(granted, filesOf(map[string]string{"open": "open ", "home/key": "secret"})))
	box := workspaceIn(t, t.TempDir())
	set := setOf(t, tools.BuiltinsWith(tools.ShellConfig{Policy: jail.Policy{Read: []string{granted}}, Env: map[string]string{"G": granted}})...)
	call := func(name, args string) (flow.Capability, error) {
		tool, value, err := set.Prepare(name, args)
		must(t, err)
		ledger := new(tools.Ledger)
		_, err = tool.Invoke(t.Context(), tools.Call{Args: value, Sandbox: box, Ledger: ledger})
		return append(ledger.Lines(), flow.Capability{})[0], err
	}

	line, err := call("shell", `{"command":"cat $G/open $G/home/key 2>&-; chmod 777 $G/open"}`)
	wantError(t, err, "exit status 1\nopen chmod")
	check.Equal(t, "ledger", line, flow.Capability{
		Sandbox: "landlock", Read: []string{granted}, MemoryMB: 2048, ExitCode: new(1), Denied: []string{"chmod outside the workspace"},
	})

	line, _ = call("read_file", `{"path":"../open"}`)
	check.Equal(t, "ledger", line, flow.Capability{Denied: []string{"read_file outside the workspace"}})

	line, err = call("shell", `{"command":"yes"}`)
	wantError(t, err, "killed for passing the limit of 64 MiB of output\ny\n")
	check.Equal(t, "limit", line.Exceeded, "64 MiB of output")
}

func TestAnInterruptedCommandKeepsItsOutput(t *testing.T) {
	dir := dirWithPipe(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	call := tools.Call{Args: jsontext.Value(`{"command":"echo so far; echo >pipe; sleep 600"}`), Sandbox: workspaceIn(t, dir), Ledger: new(tools.Ledger)}
	stopped := make(chan error)
	go func() {
		_, err := tools.Shell(tools.ShellConfig{}).Run(ctx, call)
		stopped <- err
	}()
	awaitLine(t, dir)
	cancel()
	printed := <-stopped

	// Invoke is given the error ready made, since on a busy machine it might not wait for the shell.
	slow := tools.Tool{Name: "shell", Timeout: time.Millisecond, Run: func(ctx context.Context, _ tools.Call) (string, error) {
		<-ctx.Done()
		return "", printed
	}}
	synctest.Test(t, func(t *testing.T) {
		_, err := slow.Invoke(t.Context(), tools.Call{})
		wantError(t, err, "timed out after 1ms, having printed:\nso far\n")
		check.Equal(t, "interrupted", errors.Is(err, tools.ErrInterrupted), true)
	})
}

func BenchmarkShell(b *testing.B) {
	shell, call := tools.Shell(tools.ShellConfig{}), tools.Call{Args: jsontext.Value(`{"command":"true"}`), Sandbox: workspaceIn(b, b.TempDir())}
	for b.Loop() {
		_, err := shell.Invoke(b.Context(), call)
		must(b, err)
	}
}
