package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/harness/sandbox/jail"
	"github.com/flowfleet/flowfleet/harness/sandbox/scratch"
)

const (
	// maxCommandBytes is within what Linux allows one argument.
	maxCommandBytes = 120 << 10
	shellPath       = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// A ShellConfig says what the model's commands are granted. The zero value grants nothing.
type ShellConfig struct {
	// Policy always also hides the worker's current and home directories, and other workspaces.
	jail.Policy
	// Env adds to the environment, which has none of the worker's. It may replace PATH.
	Env map[string]string
}

type shellArgs struct {
	Command string `json:"command" jsonschema:"the command line or script"`
}

// Shell makes the tool that runs the model's commands in the workspace, confined by package jail.
// Where that is not possible each call is refused with the reason, unless the policy is Off.
func Shell(cfg ShellConfig) Tool {
	description := "Run a shell command in the workspace, and return its stdout and stderr. " +
		"Only the workspace's files are kept between calls, and background processes end with the command."
	if !cfg.Off {
		description += " Temporary files go in $TMPDIR, not /tmp."
		if len(cfg.TCPPorts) == 0 {
			description += " There is no network."
		}
	}
	return Func("shell", description, cfg.run)
}

func (cfg ShellConfig) run(ctx context.Context, call Call, args shellArgs) (string, error) {
	box, writable := call.Sandbox.(sandbox.Writable)
	switch {
	case !writable:
		return "", errReadOnly
	case len(args.Command) > maxCommandBytes:
		return "", fmt.Errorf("a command may have %d KiB; put a longer one in a file with write_file", maxCommandBytes>>10)
	case strings.ContainsRune(args.Command, 0):
		return "", errors.New("a command cannot hold a NUL character")
	}
	if err := cfg.Check(); err != nil {
		call.Ledger.Record(flow.Capability{Denied: []string{"shell, for want of a sandbox"}})
		return "", fmt.Errorf("shell is refused, because %w. The operator can allow it unconfined, with `shell: {sandbox: off}`", err)
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	output := &shellOutput{stop: stop}
	var result jail.Result
	err := box.Lend(func(dir string) (err error) {
		result, err = cfg.runIn(running, dir, args.Command, output)
		return err
	})
	if output.flooded() && ctx.Err() == nil {
		result.Exceeded, err = fmt.Sprintf("%d MiB of output", maxShellOutputBytes>>20), nil
	}
	call.Ledger.Record(cfg.capability(result, err == nil))
	switch {
	case err != nil && ctx.Err() != nil && output.total > 0:
		return "", partialOutput(output.String())
	case err != nil:
		return "", err
	case result.Exceeded != "":
		return "", fmt.Errorf("killed for passing the limit of %s\n%s", result.Exceeded, output)
	case result.ExitCode != 0:
		return "", fmt.Errorf("exit status %d\n%s", result.ExitCode, output)
	case output.total == 0:
		return "[no output]", nil
	}
	return output.String(), nil
}

func (cfg ShellConfig) runIn(ctx context.Context, dir, command string, output *shellOutput) (jail.Result, error) {
	temp, err := scratch.New("tmp")
	if err != nil {
		return jail.Result{}, fmt.Errorf("cannot make a temporary directory: %w", err)
	}
	defer temp.Remove() //nolint:errcheck // The next sweep tries again.

	shell := "/bin/bash"
	if _, err := os.Stat(shell); err != nil {
		shell = "/bin/sh"
	}
	vars := map[string]string{
		"PATH": shellPath, "HOME": temp.Path, "TMPDIR": temp.Path, "LANG": "C.UTF-8", "TERM": "dumb",
		"SHELL":               shell, // or bash opens a socket to look its user up
		"GIT_CONFIG_NOSYSTEM": "1",   // or git fails on /etc/gitconfig, which may hold a token
	}
	if cfg.Off {
		vars["PATH"] = os.Getenv("PATH")
	}
	maps.Copy(vars, cfg.Env)
	var env []string
	for name, value := range vars {
		env = append(env, name+"="+value)
	}
	policy := cfg.Policy
	policy.Private = slices.Concat(policy.Private, []string{".", os.Getenv("HOME"), scratch.Area()})
	return policy.Run(ctx, jail.Command{
		Argv: []string{shell, "-c", "--", command}, Env: env, Dirs: []string{dir, temp.Path}, Output: output,
	})
}

func (cfg ShellConfig) capability(result jail.Result, ended bool) flow.Capability {
	line := flow.Capability{Sandbox: "off", MemoryMB: cfg.Memory() >> 20, Exceeded: result.Exceeded, Denied: result.Denied}
	if !cfg.Off {
		line.Sandbox, line.Read, line.Write, line.TCPPorts = "landlock", cfg.Read, cfg.Write, cfg.TCPPorts
	}
	if ended {
		line.ExitCode = &result.ExitCode
	}
	return line
}
