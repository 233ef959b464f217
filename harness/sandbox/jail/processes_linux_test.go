//go:build amd64 || arm64

package jail

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
)

// straggler leaves a process with a session of its own and no parent, which holds the FIFO open.
const straggler = `(setsid sh -c 'echo up; : >up; exec sleep 600' >fifo 2>&1 &); until [ -e up ]; do sleep 0.01; done; `

func TestNoProcessOutlivesItsCommand(t *testing.T) {
	run := func(t *testing.T, dir, script string) (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() {
			_, err := new(Policy).Run(ctx, shell(dir, script, io.Discard))
			done <- err
		}()
		t.Cleanup(func() {
			if err := <-done; !errors.Is(err, context.Canceled) {
				check.OK(t, err)
			}
		})
		return cancel
	}
	for name, start := range map[string]func(t *testing.T, dir string) (end func()){
		"it exits": func(t *testing.T, dir string) func() {
			run(t, dir, straggler)
			return func() {}
		},
		"it is cancelled": func(t *testing.T, dir string) func() { return run(t, dir, straggler+"sleep 600") },
		"its caller dies": func(t *testing.T, dir string) func() {
			caller := exec.Command(executable(), dir, straggler+"sleep 600")
			caller.Env = []string{role + "=caller"}
			check.OK(t, caller.Start())
			return func() { _, _ = caller.Process.Kill(), caller.Wait() }
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newYard(t).workspace
			check.OK(t, syscall.Mkfifo(dir+"/fifo", 0o600))
			end := start(t, dir)
			fifo, err := os.Open(dir + "/fifo")
			check.OK(t, err)
			lines := bufio.NewScanner(fifo)
			check.Equal(t, "a line comes", lines.Scan(), true)
			end()
			check.Equal(t, "a line comes", lines.Scan(), false) // This waits for as long as the straggler lives.
			check.OK(t, fifo.Close())
		})
	}
}

func TestLimits(t *testing.T) {
	y := newYard(t)
	// No one of these processes passes the limit.
	_, result := y.run(t, Policy{MemoryBytes: 16 << 20}, `for i in 1 2 3 4; do dd if=/dev/zero bs=6M | sleep 600 & done; wait`)
	check.Equal(t, "result", result, Result{ExitCode: 137, Exceeded: "16 MiB of memory"})

	_, result = y.run(t, Policy{}, `mkfifo never; for i in $(seq `+strconv.Itoa(MaxProcesses)+`); do : <never & done; wait`)
	check.Equal(t, "limit", result.Exceeded, "512 processes")

	out, _ := y.run(t, Policy{}, `exec 2>/dev/null; truncate -s 2G fits && echo fits; truncate -s 3G large || echo refused`)
	check.Equal(t, "output", out, "fits\nrefused\n")
}

func BenchmarkRun(b *testing.B) {
	y := newYard(b)
	for b.Loop() {
		y.run(b, Policy{}, "true")
	}
}
