package tools

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/flowfleet/flowfleet/harness/sandbox"
)

// A Program is a command that keeps running, and serves many calls over its standard streams.
type Program struct {
	Stdin, Stdout *os.File

	pid    int
	exited chan struct{}
	err    error // set before exited is closed
}

// StartProgram starts the program that cfg's Argv, Dir and Env describe. Of the worker's environment
// it sees only PATH. Its process group is killed when it exits, and when the worker does.
func StartProgram(cfg CommandConfig) (*Program, error) {
	if len(cfg.Argv) == 0 {
		return nil, errNoProgram
	}
	// exec's own pipes are closed by Wait, which would lose what the program wrote last.
	stdin, toStdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(stdin)
	fromStdout, stdout, err := os.Pipe()
	if err != nil {
		closeAll(toStdin)
		return nil, err
	}
	defer closeAll(stdout)

	p := &Program{Stdin: toStdin, Stdout: fromStdout, exited: make(chan struct{})}
	started := make(chan error)
	go p.run(cfg, stdin, stdout, started)
	if err := <-started; err != nil {
		closeAll(toStdin, fromStdout)
		return nil, err
	}
	return p, nil
}

func (p *Program) run(cfg CommandConfig, stdin, stdout *os.File, started chan<- error) {
	defer close(p.exited)
	stderr := &tailBuffer{limit: maxFailureBytes}
	cmd := exec.Command(cfg.Argv[0], cfg.Argv[1:]...) //nolint:gosec // The operator chose it.
	cmd.Dir, cmd.Env = cfg.Dir, cfg.environ(Call{Sandbox: sandbox.Empty()})
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	wait, err := startGroup(cmd)
	if err != nil {
		started <- err
		return
	}
	p.pid = cmd.Process.Pid
	started <- nil

	_ = wait() // The state says more.
	signalGroup(p.pid, syscall.SIGKILL)
	p.err = fmt.Errorf("its program ended (%v)", cmd.ProcessState)
	if said := strings.TrimSpace(stderr.String()); said != "" {
		p.err = fmt.Errorf("%w: %s", p.err, cfg.redact(said))
	}
}

// Stop ends the program's input, then asks it to exit, then kills it. It returns how the program
// ended, with the last of its stderr, and may be called again.
func (p *Program) Stop() error {
	closeAll(p.Stdin)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-p.exited:
		case <-time.After(time.Second):
			signalGroup(p.pid, signal)
		}
	}
	<-p.exited
	closeAll(p.Stdout)
	return p.err
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // A pipe has nothing to flush.
	}
}
