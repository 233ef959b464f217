// Package cli makes a runtime of a coding agent's command line. It holds what is the same for all
// of them: which requests they can take, the prompt, and how a reply or a failure is judged. A
// [Profile] adds the flags and the output format of one.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// probeTimeout is short, because someone is waiting.
const probeTimeout = 30 * time.Second

// A Profile describes one CLI.
type Profile struct {
	process.Profile
	// Version is the one whose flags and output the profile was tested against.
	Version string
	// Login says how to give it credentials.
	Login string
	// CallID is the id of the tool call that its structured output becomes.
	CallID string

	// These are its part of [runtimes.Capabilities].
	OutputLimit, StructuredTools runtimes.Fidelity
	Streaming                    bool

	// Prepare adds what makes the CLI do the task to a call whose input is already the prompt.
	Prepare func(*Task, *process.Call) error
	// Read applies one line of output to the reply. Any error but [process.ErrEnough] means that
	// the line is malformed.
	Read func(*Reply, []byte) error
}

// A Runtime is a [runtimes.Runtime] that runs a CLI once for each call.
type Runtime struct {
	profile Profile
	// probe is the same program with less patience.
	program, probe *process.Program
}

// New checks the configuration. It starts nothing.
func New(cfg process.Config, profile Profile) (*Runtime, error) {
	if cfg.StructuredOutput == process.Prompted {
		if profile.StructuredTools == runtimes.Native {
			return nil, fmt.Errorf("%s takes a schema itself, so structured output cannot be %s", profile.Name, process.Prompted)
		}
		profile.StructuredTools = runtimes.Prompted
	}
	program, err := process.New(cfg, profile.Profile)
	if err != nil {
		return nil, err
	}
	cfg.Timeout = min(cmp.Or(cfg.Timeout, probeTimeout), probeTimeout)
	probe, err := process.New(cfg, profile.Profile)
	if err != nil {
		return nil, err
	}
	return &Runtime{profile, program, probe}, nil
}

// Capabilities implements [runtimes.Runtime].
func (r *Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		OutputLimit:     r.profile.OutputLimit,
		StructuredTools: r.profile.StructuredTools,
		Streaming:       r.profile.Streaming,
		Abort:           true,
		Usage:           true,
	}
}

// Stream implements [runtimes.Runtime]. It never calls [runtimes.Request.BeforeSend], for only the
// CLI knows the bytes that it sends.
func (r *Runtime) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	start := time.Now()
	task, err := newTask(req, &r.profile)
	if err != nil {
		return nil, err
	}
	reply := &Reply{task: task, profile: &r.profile, emit: emit}
	call := &process.Call{Stdin: task.prompt, Stdout: reply.read}
	if err := r.profile.Prepare(task, call); err != nil {
		return nil, err
	}
	exit, err := r.program.Run(ctx, call)
	if err != nil {
		return nil, err
	}
	result, failure := reply.judge(exit)
	if failure != nil {
		failure.Usage = reply.Usage
		return nil, failure
	}
	result.Latency = time.Since(start)
	return result, nil
}

// Getenv returns the value that the CLI is given for a variable.
func Getenv(r *Runtime, name string) string { return r.program.Getenv(name) }

// Probe reports whether the CLI runs and, given the arguments of its command for that, whether it
// is logged in. It is no method, so that the runtimes that embed a [Runtime] do not export it.
func Probe(ctx context.Context, r *Runtime, loginStatus ...string) error {
	exit, err := r.probe.Run(ctx, &process.Call{Args: []string{"--version"}})
	switch {
	case err != nil:
		return err
	case exit.Code != 0:
		return runtimes.Failf(runtimes.ProviderUnavailable, "%s does not run; try its command with --version", r.profile.Name)
	case len(loginStatus) == 0:
		return nil
	}
	if exit, err = r.probe.Run(ctx, &process.Call{Args: loginStatus}); err != nil || exit.Code == 0 {
		return err
	}
	return runtimes.Failf(runtimes.AuthenticationFailed, "%s is not logged in; %s", r.profile.Name, r.profile.Login)
}
