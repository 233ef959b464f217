package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

// A process is one life of a [member].
type process struct {
	// name is the member's, with the number of the life: worker2.5.
	name   string
	cmd    *exec.Cmd
	exited chan struct{}
	// doomed is set once the campaign has told the process to end. Any other exit is a crash.
	doomed atomic.Bool
}

// startProcess runs a program with no variables but PATH and env, and logs to a file in dir.
func startProcess(dir, name string, args, env []string) (*process, error) {
	log, err := os.Create(filepath.Join(dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the program has its own copy
	p := &process{name: name, cmd: exec.Command(args[0], args[1:]...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, append([]string{"PATH=" + os.Getenv("PATH")}, env...), log, log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the state is read from cmd
	}()
	return p, nil
}

// signal can fail only if the process has exited, which crashed reports.
func (p *process) signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

func (p *process) end(sig syscall.Signal) {
	select {
	case <-p.exited:
	default:
		p.doomed.Store(true)
		p.signal(sig)
	}
}

func (p *process) crashed() bool {
	select {
	case <-p.exited:
		return !p.doomed.Load() || p.cmd.ProcessState.ExitCode() > 0
	default:
		return false
	}
}

var (
	firstPort = 10000 + rand.N(20000)
	portsUsed atomic.Int64
)

// freeAddress keeps below the ports that the system hands out, so that no other connection can take
// one while its process restarts.
func freeAddress() string {
	for {
		addr := fmt.Sprint("127.0.0.1:", firstPort+int(portsUsed.Add(1)))
		if listener, err := net.Listen("tcp", addr); err == nil && listener.Close() == nil {
			return addr
		}
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// eventually tries until it succeeds or ctx ends.
func eventually(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil || !sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}
