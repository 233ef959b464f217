package tools_test

import (
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/flowfleet/flowfleet/harness/tools"
)

func TestAProgramAndItsChildrenDieWithTheWorker(t *testing.T) {
	const dirVariable = "TEST_WORKER_DIR"
	if dir := os.Getenv(dirVariable); dir != "" {
		_, err := shell(dir, `read -r _; exec 3>pipe; sleep 1000 & echo started >&3; wait`).Invoke(t.Context(), tools.Call{})
		t.Fatalf("the worker outlived its program: %v", err)
	}

	dir := dirWithPipe(t)
	worker := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = append(os.Environ(), dirVariable+"="+dir)
	must(t, worker.Start())
	_, pipe := awaitLine(t, dir)
	must(t, worker.Process.Kill())
	wantError(t, worker.Wait(), "killed")
	_, err := io.ReadAll(pipe)
	must(t, err)
}
