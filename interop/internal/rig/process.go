package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// A Command is a program to run with a fresh home, and no variables but Env.
type Command struct {
	Path string
	Args []string
	Env  []string
}

// A Process is a running [Command]. It is killed when its test ends.
type Process struct {
	t      *testing.T
	name   string
	cmd    *exec.Cmd
	stdout string // file names: unlike pipes, files can be read at any time
	stderr string
	exited chan struct{}
}

// A Result is what a process left behind.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run starts the command and waits for it.
func (c Command) Run(t *testing.T) Result {
	t.Helper()
	return c.Start(t).Wait()
}

// Start starts the command. Its output is logged if the test fails.
func (c Command) Start(t *testing.T) *Process {
	t.Helper()
	home := t.TempDir()
	stdout, stderr := create(t, "stdout"), create(t, "stderr")
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, stdout, stderr
	cmd.Env = append([]string{"HOME=" + home, "TMPDIR=" + home}, c.Env...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}

	p := &Process{t: t, name: filepath.Base(c.Path), cmd: cmd, stdout: stdout.Name(), stderr: stderr.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the exit code is in ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%s %.200q: %v\nstdout:\n%s\nstderr:\n%s", p.name, c.Args, cmd.ProcessState, p.Stdout(), p.Stderr())
		}
	})
	return p
}

// Wait waits for the process to exit.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %v", p.name, Patience)
	}
	return Result{Code: p.cmd.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Stderr()}
}

// Await waits for the process to bring a condition about. It polls, as programs announce nothing.
func (p *Process) Await(what string, holds func() bool) {
	p.t.Helper()
	deadline, tick := time.After(Patience), time.Tick(10*time.Millisecond)
	for !holds() {
		select {
		case <-tick:
		case <-deadline:
			p.t.Fatalf("waited %v for %s to %s", Patience, p.name, what)
		case <-p.exited:
			if !holds() {
				p.t.Fatalf("%s exited before it could %s", p.name, what)
			}
			return
		}
	}
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("signal %s: %v", p.name, err)
	}
}

// Kill ends the process without warning, and returns once it has gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have gone already
	<-p.exited
}

// Stdout returns the output so far.
func (p *Process) Stdout() string { return p.read(p.stdout) }

// Stderr returns the error output so far.
func (p *Process) Stderr() string { return p.read(p.stderr) }

func (p *Process) read(file string) string {
	data, err := os.ReadFile(file)
	if err != nil {
		p.t.Error(err)
	}
	return string(data)
}

func create(t *testing.T, name string) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() }) // only the child wrote to it
	return file
}
