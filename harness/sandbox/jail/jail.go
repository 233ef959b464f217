// Package jail runs a program that cannot be trusted, so that it reaches only what it is granted.
//
// Each program gets a supervisor: a second copy of this executable, which importing this package
// diverts before main. The supervisor confines the program with Landlock and seccomp, judges the
// system calls that those cannot, watches its memory, and ends all its processes when it exits or
// when the caller goes away. None of that needs a privilege or another program.
package jail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The limits on a program and all that it starts.
const (
	DefaultMemoryBytes = 2 << 30
	MaxProcesses       = 512
	MaxFileBytes       = 2 << 30
)

// A Policy says what a program may do besides using its directories and the system's programs.
type Policy struct {
	// Off runs the program with all the caller's rights. Only the limits still apply.
	Off bool
	// Read and Write grant files, and directories with all that is in them.
	Read, Write []string
	// Hide takes paths away, with all that is in them, apart from a grant of something further in.
	Hide []string
	// Private is for directories that could be any, even /. Each is taken only out of a granted or
	// system directory that lies above it.
	Private []string
	// TCPPorts may be connected to, on any host. Granting one also grants DNS.
	TCPPorts []uint16
	// MemoryBytes of zero means [DefaultMemoryBytes].
	MemoryBytes int64
}

// Memory returns the limit in force.
func (p *Policy) Memory() int64 { return cmp.Or(p.MemoryBytes, DefaultMemoryBytes) }

// A Command is a program to run. Its standard input is empty.
type Command struct {
	// Argv starts with an absolute path.
	Argv []string
	// Env is the whole environment.
	Env []string
	// Dirs are the program's own, and writable. It starts in the first.
	Dirs []string
	// Output takes both stdout and stderr.
	Output io.Writer
}

// A Result says how a program ended.
type Result struct {
	// ExitCode is 128 plus the number of the signal, if one ended the program.
	ExitCode int
	// Exceeded names the limit for which the program was killed, if it was.
	Exceeded string
	// Denied lists what the supervisor refused. What the kernel refuses by itself is not known.
	Denied []string
}

// A plan is what a supervisor is told.
type plan struct {
	Argv, Env   []string
	Dir         string
	Off         bool
	Read, Write []string
	TCPPorts    []uint16
	MemoryBytes int64
	// JudgeSignals leaves signals to the supervisor, for a kernel whose Landlock cannot scope them.
	JudgeSignals bool
}

// A report is a supervisor's answer.
type report struct {
	Result
	Failure string
}

// rawText lets paths and variables through as they are, whatever their encoding.
var rawText = jsontext.AllowInvalidUTF8(true)

// Check returns the reason, if there is one, why this machine cannot enforce the policy.
func (p *Policy) Check() error {
	if p.Off {
		return nil
	}
	return checkKernel(len(p.TCPPorts) > 0)
}

// Run returns once the program and all that it started are gone. If ctx ends, they are killed.
func (p *Policy) Run(ctx context.Context, cmd Command) (Result, error) {
	plan, err := p.plan(cmd)
	if err != nil {
		return Result{}, err
	}
	return plan.run(ctx, cmd.Output)
}

func (p *Policy) plan(cmd Command) (*plan, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	plan := &plan{Argv: cmd.Argv, Env: cmd.Env, Dir: cmd.Dirs[0], Off: p.Off, TCPPorts: p.TCPPorts, MemoryBytes: p.Memory()}
	if p.Off {
		return plan, nil
	}
	var err error
	plan.JudgeSignals = !scopesSignals()
	plan.Read, plan.Write, err = p.paths(cmd.Dirs)
	return plan, err
}

func (p *plan) run(ctx context.Context, output io.Writer) (Result, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return Result{}, err
	}
	defer ours.Close() //nolint:errcheck // The supervisor has gone by then.
	supervisor := &exec.Cmd{
		Path: executable(), Args: []string{supervisorName}, Env: []string{},
		Stdout: output, Stderr: output, ExtraFiles: []*os.File{theirs},
		// In a session of its own it outlives whatever ends the caller, and can clear up.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		WaitDelay:   time.Second,
	}
	if err := errors.Join(supervisor.Start(), theirs.Close()); err != nil {
		return Result{}, fmt.Errorf("cannot start the sandbox's supervisor: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = ours.CloseWrite() })
	defer stop()

	var answer report
	if err = json.MarshalWrite(ours, p, rawText); err == nil {
		err = json.UnmarshalRead(ours, &answer, rawText)
	}
	_ = ours.CloseWrite()
	switch exit := supervisor.Wait(); {
	case ctx.Err() != nil:
		return answer.Result, ctx.Err()
	case err != nil:
		return Result{}, fmt.Errorf("the sandbox's supervisor was lost: %w", cmp.Or(exit, err))
	case answer.Failure != "":
		return Result{}, errors.New(answer.Failure)
	}
	return answer.Result, nil
}
