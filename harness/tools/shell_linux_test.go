//go:build amd64 || arm64

package tools_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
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
	ends := strings.Repeat("y\n", 256<<10)
	converse(t, workspaceIn(t, t.TempDir()), []exchange{
		shell("echo hello >greeting; touch ~/.history $TMPDIR/temp", "[no output]"),
		{"read_file", `{"path":"greeting"}`, "hello\n"},
		shell("ls -A ~; cat; echo key=$WORKER_KEY", "key=\n"),
		shell("echo out; echo err >&2; exit 3", "error: exit status 3\nout\nerr\n"),
		shell("yes | head -c 1050000", ends+"\n[1424 bytes of output are left out]\n"+ends),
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
	call := func(name, args string, timeout time.Duration) (flow.Capability, error) {
		tool, value, err := set.Prepare(name, args)
		must(t, err)
		tool.Timeout = timeout
		ledger := new(tools.Ledger)
		_, err = tool.Invoke(t.Context(), tools.Call{Args: value, Sandbox: box, Ledger: ledger})
		return append(ledger.Lines(), flow.Capability{})[0], err
	}

	line, err := call("shell", `{"command":"cat $G/open $G/home/key 2>&-; chmod 777 $G/open"}`, 0)
	wantError(t, err, "exit status 1\nopen chmod")
	check.Equal(t, "ledger", line, flow.Capability{
		Sandbox: "landlock", Read: []string{granted}, MemoryMB: 2048, ExitCode: new(1), Denied: []string{"chmod outside the workspace"},
	})

	line, _ = call("read_file", `{"path":"../open"}`, 0)
	check.Equal(t, "ledger", line, flow.Capability{Denied: []string{"read_file outside the workspace"}})

	line, err = call("shell", `{"command":"yes"}`, 0)
	wantError(t, err, "killed for passing the limit of 64 MiB of output\ny\n")
	check.Equal(t, "limit", line.Exceeded, "64 MiB of output")

	_, err = call("shell", `{"command":"sleep 600"}`, 20*time.Millisecond)
	wantError(t, err, "timed out")
}

func BenchmarkShell(b *testing.B) {
	shell, call := tools.Shell(tools.ShellConfig{}), tools.Call{Args: jsontext.Value(`{"command":"true"}`), Sandbox: workspaceIn(b, b.TempDir())}
	for b.Loop() {
		_, err := shell.Invoke(b.Context(), call)
		must(b, err)
	}
}
