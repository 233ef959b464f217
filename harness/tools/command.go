package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxFailureBytes bounds what an error quotes of a program's output.
	maxFailureBytes = 4 << 10
	// pipeGrace is how long output is still read after the program has exited. Only a process
	// that it left in the background keeps the pipes open for that long.
	pipeGrace = time.Second
)

var errNoProgram = errors.New("the command names no program")

// A CommandConfig describes a tool that is a program. The fields that it shares with [Tool] mean
// the same.
type CommandConfig struct {
	Name        string
	Description string
	InputSchema jsontext.Value

	// Argv is the program and its arguments; no shell reads them. A program with no slash in its
	// name is looked up in the worker's PATH, and any other is relative to Dir.
	Argv []string
	// Dir is where the program runs. Empty means the worker's own directory.
	Dir string
	// Env adds to the environment, and may replace PATH.
	Env map[string]string

	Claim      Claim
	Idempotent bool
	Timeout    time.Duration
}

// Command makes a tool of a program, which reads the arguments as JSON on stdin and writes the
// result on stdout. An exit status other than zero is an error.
//
// Of the worker's environment the program sees only PATH. It is also given FLEET_IDEMPOTENCY_KEY,
// FLEET_RUN_ID, FLEET_TENANT, FLEET_AGENT, FLEET_WORKSPACE and TRACEPARENT, each if it has a value.
//
// The program leads a process group of its own, all of which is killed if the call is interrupted
// or the worker dies during it.
func Command(cfg CommandConfig) Tool {
	tool := Tool{
		Name:        cfg.Name,
		Description: cfg.Description,
		InputSchema: cfg.InputSchema,
		Claim:       cfg.Claim,
		Idempotent:  cfg.Idempotent,
		Timeout:     cfg.Timeout,
		Run:         cfg.run,
	}
	if len(cfg.Argv) == 0 {
		tool.err = errNoProgram
	}
	return tool
}

// CheckProgram reports whether the command's program exists and is executable. It runs nothing.
func CheckProgram(cfg CommandConfig) error {
	if len(cfg.Argv) == 0 {
		return errNoProgram
	}
	program := cfg.Argv[0]
	if cfg.Dir != "" && strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = cfg.Dir + "/" + program // Join could drop the last slash, and with it the meaning.
	}
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("cannot run %s: %w", cfg.Argv[0], rootCause(err))
	}
	return nil
}

func (cfg CommandConfig) run(ctx context.Context, call Call) (string, error) {
	if len(cfg.Argv) == 0 {
		return "", errNoProgram
	}
	// One byte more than a result may hold lets Invoke see that there was more.
	stdout, stderr := &headBuffer{limit: MaxResultBytes + 1}, &tailBuffer{limit: maxFailureBytes}
	cmd := exec.CommandContext(ctx, cfg.Argv[0], cfg.Argv[1:]...) //nolint:gosec // The operator chose it.
	cmd.Dir, cmd.Env = cfg.Dir, cfg.environ(call)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.Cancel = func() error {
		// Wait tells from the program's status whether it was killed or had finished anyway.
		signalGroup(cmd.Process.Pid, syscall.SIGKILL)
		return os.ErrProcessDone
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return "", err
	}
	wait, err := startGroup(cmd)
	if err != nil {
		return "", err
	}
	// The program learns what to do only now that its group is watched. It need not read it.
	go func() {
		_, _ = stdin.Write(call.Args)
		_ = stdin.Close()
	}()
	if err = wait(); err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return stdout.String(), nil
	}
	exit := &ExitError{
		Status: cmd.ProcessState.ExitCode(), err: err,
		Stdout: abridge(cfg.redact(strings.TrimSpace(stdout.String())), maxFailureBytes),
		Stderr: cfg.redact(strings.TrimSpace(stderr.String())),
	}
	return "", exit
}

// An ExitError is a program that ended with a status other than zero, and some of what it wrote.
type ExitError struct {
	// Status is -1 if a signal ended it.
	Status         int
	Stdout, Stderr string

	err error
}

// Error returns the status and the program's complaint.
func (e *ExitError) Error() string {
	if said := cmp.Or(e.Stderr, e.Stdout); said != "" {
		return e.err.Error() + ": " + said
	}
	return e.err.Error()
}

// redact takes the program's variables out of its complaint, since they may be keys. A short value
// is more likely a word that the complaint needs.
func (cfg CommandConfig) redact(text string) string {
	const minSecretBytes = 8
	for name, value := range cfg.Env {
		if len(value) >= minSecretBytes {
			text = strings.ReplaceAll(text, value, "$"+name)
		}
	}
	return text
}

// environ lists the program's variables. Of two with the same name, exec keeps the later.
func (cfg CommandConfig) environ(call Call) []string {
	env := []string{"PATH=" + os.Getenv("PATH")}
	for name, value := range cfg.Env {
		env = append(env, name+"="+value)
	}
	set := func(name, value string) {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	set("FLEET_IDEMPOTENCY_KEY", call.IdempotencyKey)
	set("FLEET_RUN_ID", call.RunID)
	set("FLEET_TENANT", call.Tenant)
	set("FLEET_AGENT", call.Agent)
	set("FLEET_WORKSPACE", call.Sandbox.Dir())
	set("TRACEPARENT", call.Traceparent)
	return env
}
