//go:build linux

package process_test

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes/process"
)

func TestAProgramDiesWithItsParent(t *testing.T) {
	const variable = "TEST_LIFELINE"
	if pipe := os.Getenv(variable); pipe != "" {
		_, _, err := run(t.Context(), t, shell(`exec sleep 1000 3>"$1"`), &process.Call{Args: []string{pipe}})
		t.Fatalf("the parent outlived its program: %v", err)
	}

	pipe, opened, gone := lifeline(t)
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = []string{variable + "=" + pipe, "TMPDIR=" + t.TempDir()}
	must(t, parent.Start())
	<-opened
	must(t, parent.Process.Kill())
	if parent.Wait() == nil {
		t.Error("the parent was not killed")
	}
	<-gone
}

func TestAProcessThatLeftTheGroupCannotHoldUpTheCall(t *testing.T) {
	t.Parallel()
	lines, _, err := run(t.Context(), t, shell(`mkfifo left; setsid sh -c 'echo $$; echo >left; exec sleep 1000' & read _ <left`), &process.Call{})
	must(t, err)
	pid, err := strconv.Atoi(lines[0])
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGKILL))
}
