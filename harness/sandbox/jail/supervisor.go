package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// supervisorName, as a process's only argument, makes it a supervisor.
	supervisorName = "flowfleet-sandbox"
	// controlFD is the supervisor's end of the line to its caller.
	controlFD = 3
	// watchEvery is how often the limits are checked.
	watchEvery = 50 * time.Millisecond
)

// Diverting the process here, and not in main, is what lets any program that embeds a worker have a
// sandbox without knowing of this.
func init() {
	if len(os.Args) != 1 || os.Args[0] != supervisorName {
		return
	}
	syscall.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "caller")
	var answer report
	var err error
	if answer.Result, err = supervise(control); err != nil {
		answer.Failure = err.Error()
	}
	_ = json.MarshalWrite(control, answer, rawText) // The caller may be dead.
	syscall.Exit(0)                                 // os.Exit would run the exit hooks of a test binary.
}

// A supervisor is the parent of a program, and of all its orphans.
type supervisor struct {
	plan
	denied denials

	pid      int
	exited   bool
	exitCode int
}

func supervise(control io.Reader) (result Result, err error) {
	var s supervisor
	if err := json.UnmarshalDecode(jsontext.NewDecoder(control, rawText), &s.plan); err != nil {
		return result, err
	}
	stop, childEnded := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(childEnded, syscall.SIGCHLD)
	go func() {
		_, _ = io.Copy(io.Discard, control)
		stop <- syscall.SIGHUP
	}()
	if err := errors.Join(lowerLimit(syscall.RLIMIT_CORE, 0), lowerLimit(syscall.RLIMIT_FSIZE, MaxFileBytes)); err != nil {
		return result, err
	}
	if s.pid, err = s.start(); err != nil {
		return result, fmt.Errorf("cannot set the sandbox up: %w", err)
	}

	watch := time.Tick(watchEvery)
	for stopped := false; !stopped && !s.exited && result.Exceeded == ""; {
		select {
		case <-stop:
			stopped = true
		case <-childEnded:
			s.reap()
		case <-watch:
			result.Exceeded = s.exceeded()
		}
	}
	s.killAll()
	result.ExitCode, result.Denied = s.exitCode, s.denied.list()
	return result, nil
}

func lowerLimit(resource int, most uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(resource, &limit); err != nil {
		return err
	}
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: min(limit.Cur, most), Max: min(limit.Max, most)})
}

// fork starts the program in a session of its own, so that none of its processes can join a group
// with any other in it.
func (p *plan) fork(attributes syscall.SysProcAttr) (pid int, err error) {
	attributes.Setsid = true
	return syscall.ForkExec(p.Argv[0], p.Argv, &syscall.ProcAttr{Dir: p.Dir, Env: p.Env, Files: []uintptr{0, 1, 2}, Sys: &attributes})
}

// reap collects the children that have ended, and reports whether any are left.
func (s *supervisor) reap() bool {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case err != nil || pid == 0:
			return !errors.Is(err, syscall.ECHILD)
		case pid == s.pid && status.Signaled():
			s.exited, s.exitCode = true, 128+int(status.Signal())
		case pid == s.pid:
			s.exited, s.exitCode = true, status.ExitStatus()
		}
	}
}

// killAll goes on until there is no child. The children of those that it kills become its own, and
// killing by group stops a process that keeps forking from staying a step ahead.
func (s *supervisor) killAll() {
	_ = syscall.Kill(-s.pid, syscall.SIGKILL)
	for s.reap() {
		for _, pid := range children(os.Getpid()) {
			if group, err := syscall.Getpgid(pid); err == nil && group > 1 {
				_ = syscall.Kill(-group, syscall.SIGKILL)
			}
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		time.Sleep(200 * time.Microsecond)
	}
}

// exceeded names the limit that the program's processes have passed between them, if they have.
func (s *supervisor) exceeded() string {
	var count int
	var memory int64
	for pid := range descendants() {
		if count++; count > MaxProcesses {
			return fmt.Sprintf("%d processes", MaxProcesses)
		}
		if memory += memoryOf(pid); memory > s.MemoryBytes {
			return fmt.Sprintf("%d MiB of memory", s.MemoryBytes>>20)
		}
	}
	return ""
}
