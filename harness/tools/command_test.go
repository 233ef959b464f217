package tools_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/harness/tools"
)

func shell(dir, script string) *tools.Tool {
	return new(tools.Command(tools.CommandConfig{Name: "t", Argv: []string{"/bin/sh", "-c", script}, Dir: dir}))
}

// awaitLine waits for a script to write a line to the FIFO "pipe" in dir. The reader that it
// returns ends when every process that has the FIFO open has gone.
func awaitLine(t *testing.T, dir string) (string, io.Reader) {
	t.Helper()
	pipe, err := os.Open(filepath.Join(dir, "pipe"))
	must(t, err)
	t.Cleanup(func() { must(t, pipe.Close()) })
	line, err := bufio.NewReader(pipe).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(line), pipe
}

func dirWithPipe(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	return dir
}

func TestCommandGetsItsArgumentsUntouched(t *testing.T) {
	tool := tools.Command(tools.CommandConfig{Argv: []string{"sh", "-c", `cat; printf %s "$0"; echo noise >&2`, "$HOME; *"}})
	got, err := tool.Invoke(t.Context(), tools.Call{Args: jsontext.Value(`{"order":"A1"}`)})
	if want := `{"order":"A1"}$HOME; *`; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestCommandEnvironment(t *testing.T) {
	t.Setenv("PROVIDER_KEY", "private")
	box := workspaceIn(t, t.TempDir())
	tool := tools.Command(tools.CommandConfig{Argv: []string{"env"}, Env: map[string]string{"MODE": "a=b", "FLEET_TENANT": "other"}})
	out, err := tool.Invoke(t.Context(), tools.Call{
		Tenant: "acme", Agent: "main", RunID: "r1", IdempotencyKey: "k1", Traceparent: "00-t", Sandbox: box,
	})
	must(t, err)
	want := []string{
		"FLEET_AGENT=main", "FLEET_IDEMPOTENCY_KEY=k1", "FLEET_RUN_ID=r1", "FLEET_TENANT=acme",
		"FLEET_WORKSPACE=" + box.Dir(), "MODE=a=b", "PATH=" + os.Getenv("PATH"), "TRACEPARENT=00-t",
	}
	if diff := cmp.Diff(want, slices.Sorted(strings.SplitSeq(strings.TrimSpace(out), "\n"))); diff != "" {
		t.Error(diff)
	}

	got, err := shell("", `printf %s "${FLEET_WORKSPACE-unset}"`).Invoke(t.Context(), tools.Call{})
	if err != nil || got != "unset" {
		t.Errorf("with no directory, FLEET_WORKSPACE is %q, %v", got, err)
	}
}

func TestCommandFailure(t *testing.T) {
	for script, want := range map[string]string{
		`echo out; echo no such order >&2; exit 3`: "exit status 3: no such order",
		`echo no such order; exit 1`:               "exit status 1: no such order",
		`exit 2`:                                   "exit status 2",
		`kill -9 $$`:                               "signal: killed",
		`printf '%099999d the cause' 0 >&2; false`: "0 the cause",
	} {
		_, err := shell("", script).Invoke(t.Context(), tools.Call{})
		if err == nil || !strings.HasSuffix(err.Error(), want) || len(err.Error()) > 5<<10 || errors.Is(err, tools.ErrInterrupted) {
			t.Errorf("%s: error = %.100v, want %q", script, err, want)
		}
	}
}

func TestCommandMayWriteMuchAndReadNothing(t *testing.T) {
	args := jsontext.Value(`{"a":"` + strings.Repeat("a", 1<<20) + `"}`)
	got, err := shell("", fmt.Sprint("head -c ", tools.MaxResultBytes+1<<20, " /dev/zero")).Invoke(t.Context(), tools.Call{Args: args})
	if err != nil || len(got) != tools.MaxResultBytes || !strings.Contains(got, "[cut here") {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestCancelEndsTheWholeGroup(t *testing.T) {
	dir := dirWithPipe(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() {
		_, err := shell(dir, `exec 3>pipe; sleep 1000 & echo $$ >&3; wait`).Invoke(ctx, tools.Call{})
		done <- err
	}()
	line, pipe := awaitLine(t, dir)
	pid, err := strconv.Atoi(line)
	must(t, err)
	if group, err := syscall.Getpgid(pid); err != nil || group != pid {
		t.Errorf("the program %d is in the group %d, %v", pid, group, err)
	}
	cancel()
	if err := <-done; !errors.Is(err, tools.ErrInterrupted) {
		t.Errorf("error = %v", err)
	}
	_, err = io.ReadAll(pipe)
	must(t, err)
}

func TestABackgroundChildDoesNotHoldUpTheCall(t *testing.T) {
	t.Parallel()
	got, err := shell("", `sleep 1000 & printf $!`).Invoke(t.Context(), tools.Call{})
	must(t, err)
	pid, err := strconv.Atoi(got)
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
}

func TestCheckProgramAgreesWithRunning(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "plain.sh"), []byte("#!/bin/sh\n"), 0o600))
	must(t, os.Symlink("/bin/sh", filepath.Join(dir, "mine")))
	for program, want := range map[string]string{
		"sh":             "",
		"./mine":         "",
		"mine":           "not found in $PATH",
		"./plain.sh":     "permission denied",
		dir + "/missing": "no such file",
	} {
		cfg := tools.CommandConfig{Argv: []string{program}, Dir: dir}
		_, err := new(tools.Command(cfg)).Invoke(t.Context(), tools.Call{})
		if want == "" {
			must(t, errors.Join(err, tools.CheckProgram(cfg)))
			continue
		}
		wantError(t, tools.CheckProgram(cfg), program, want)
		wantError(t, err, want)
		if strings.Contains(err.Error(), dir) {
			t.Errorf("the model is shown a path on the host: %v", err)
		}
	}
}
