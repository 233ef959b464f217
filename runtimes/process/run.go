package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
)

var errDeadline = errors.New("the deadline has passed")

// Run runs the program to its end, and returns once its process group has been killed and its
// files removed. An exit code other than zero is not an error. An error is that of [Call.Stdout], or
// a [*runtimes.Failure] that quotes neither output nor environment.
func (p *Program) Run(ctx context.Context, call *Call) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, runtimes.Cancelled()
	}
	path, err := p.Find()
	if err != nil {
		return Exit{}, err
	}
	defer os.RemoveAll(call.scratchDir()) //nolint:errcheck // A leftover file is no reason to lose a reply.
	if err := call.stage(); err != nil {
		return Exit{}, p.cannotStart(err)
	}

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	deadline := time.AfterFunc(p.timeout, func() { stop(errDeadline) })
	defer deadline.Stop()

	cmd := exec.CommandContext(running, path, slices.Concat(p.command[1:], call.Args)...)
	cmd.Dir, cmd.Env = cmp.Or(p.dir, call.scratchDir()), p.environ(call.Env)
	cmd.Stdin = bytes.NewReader(call.Stdin)
	stderr, err := supervise(cmd, call, stop)

	switch cause := context.Cause(running); {
	case cause == nil && err == nil, errors.Is(cause, ErrEnough):
		return Exit{Code: cmd.ProcessState.ExitCode(), Stopped: cause != nil, Stderr: stderr}, nil
	case cause == nil:
		return Exit{}, p.cannotStart(err)
	case ctx.Err() != nil:
		return Exit{}, runtimes.Cancelled()
	case errors.Is(cause, errDeadline):
		failure := runtimes.Failf(runtimes.ProviderUnavailable,
			"%s did not finish in %s; raise the provider's timeout if the model is just slow", p.name, p.timeout)
		failure.Retryable = true
		return Exit{}, failure
	case errors.Is(cause, errTooMuch):
		return Exit{}, runtimes.Failf(runtimes.RuntimeFailure, "%s wrote output that is too large or has no end", p.name)
	default:
		return Exit{}, cause
	}
}

// supervise starts cmd and reads its output. Its error is from the start; whatever goes wrong later
// is given to stop, which must cancel the context of cmd.
func supervise(cmd *exec.Cmd, call *Call, stop context.CancelCauseFunc) (stderr string, err error) {
	out, err := newOutput()
	if err != nil {
		return "", err
	}
	defer out.close()
	cmd.Stdout, cmd.Stderr = out.stdout.w, out.stderr.w
	cmd.SysProcAttr = attributes()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = pipeGrace

	// Linux takes the thread that started a program for its parent, so this one has to outlive it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return "", err
	}

	var background sync.WaitGroup
	background.Go(func() {
		_ = cmd.Wait()   // The outcome is in ProcessState.
		_ = cmd.Cancel() // For whatever it left running, which is usually nothing.
		out.drain()
	})
	var kept excerpt
	background.Go(func() {
		if err := watch(out.stderr, &kept, call, stop); err != nil {
			stop(err)
		}
	})
	if err := out.stdout.lines(call.Stdout); err != nil {
		stop(err)
	}
	background.Wait()
	return kept.String(), nil
}

// watch reads stderr, and acts on [Call.Retrying].
func watch(stderr *pipe, kept *excerpt, call *Call, stop context.CancelCauseFunc) error {
	var timer *time.Timer
	defer func() {
		if timer != nil {
			timer.Stop()
		}
	}()
	return stderr.lines(func(line []byte) error {
		kept.add(line)
		switch {
		case call.Retrying == nil || !call.Retrying(line):
		case timer == nil:
			timer = time.AfterFunc(call.Grace, func() { stop(ErrEnough) })
		default:
			return ErrEnough
		}
		return nil
	})
}

// cannotStart quotes only the system's word for the error, as a path may come from a variable.
func (p *Program) cannotStart(err error) *runtimes.Failure {
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok:
		return runtimes.Failf(runtimes.RuntimeFailure, "cannot start %s", p.name)
	case errno == syscall.E2BIG:
		return runtimes.Failf(runtimes.InvalidRequest, "the request is too large for the command line of %s", p.name)
	}
	failure := runtimes.Failf(runtimes.ProviderUnavailable,
		"cannot start %s; check its command, its directory and the temporary directory (%v)", p.name, errno)
	failure.Retryable = errno.Temporary() || errno == syscall.ENOMEM || errno == syscall.ETXTBSY
	return failure
}
