// Package process runs a program for each model call, and keeps it within bounds.
//
// No shell reads the command. The program sees only the variables that were allowed, starts in a
// directory of its own, and has a deadline and a limit on its output. It leads a process group, all
// of which ends with the call; on Linux the program also dies with its parent. What it is told and
// what its output means are for the runtime that uses the package.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
)

// DefaultTimeout bounds a whole call, for most programs are silent until the reply is finished.
const DefaultTimeout = 10 * time.Minute

// Prompted is the [Config.StructuredOutput] that accepts a schema which is only shown to the model.
const Prompted = "prompted"

// common lists what any program inherits: enough to find its files and reach the network.
var common = []string{
	"PATH", "HOME", "USER", "TMPDIR", "TZ", "LANG",
	"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
}

// Config is what an operator says about a runtime that is a program.
type Config struct {
	// Command is the program and its first arguments. Empty means the runtime's usual program. A
	// name with no slash is looked up in the program's own PATH, and any other is relative to Dir.
	Command []string
	// Dir is where the program runs. Empty means a new directory for each call.
	Dir string
	// Env adds to the inherited variables. An empty value removes one.
	Env map[string]string
	// Getenv is asked for the variables that the program may inherit. Nil means that it gets none.
	Getenv func(string) string
	// Timeout bounds each call. Zero means [DefaultTimeout].
	Timeout time.Duration
	// StructuredOutput is empty, or [Prompted] for the runtimes that take it.
	StructuredOutput string
}

// A Profile is what a runtime knows about its program.
type Profile struct {
	// Name is what failures call the program. Empty means its file's name.
	Name string
	// Usual is the program to run if the configuration names none.
	Usual string
	// Inherit names the variables that it needs beyond those that every program gets.
	Inherit []string
}

// A Program can be run any number of times, also at once.
type Program struct {
	name    string
	command []string
	dir     string
	inherit []string
	getenv  func(string) string
	env     map[string]string
	timeout time.Duration
}

// New checks the configuration. It starts nothing and reads no variable.
func New(cfg Config, profile Profile) (*Program, error) {
	command := slices.Clone(cfg.Command)
	if len(command) == 0 {
		command = []string{profile.Usual}
	}
	switch {
	case command[0] == "":
		return nil, errors.New("the command must name a program")
	case cfg.Timeout < 0:
		return nil, errors.New("the timeout must not be negative")
	case cfg.StructuredOutput != "" && cfg.StructuredOutput != Prompted:
		return nil, fmt.Errorf("structured output must be %s or unset, not %.64q", Prompted, cfg.StructuredOutput)
	}
	for name, value := range cfg.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return nil, fmt.Errorf("%.64q cannot be set in an environment", name)
		}
	}
	if strings.Contains(command[0], "/") && !filepath.IsAbs(command[0]) {
		var err error
		if command[0], err = filepath.Abs(filepath.Join(cfg.Dir, command[0])); err != nil {
			return nil, err
		}
	}
	return &Program{
		name:    cmp.Or(profile.Name, filepath.Base(command[0])),
		command: command,
		dir:     cfg.Dir,
		inherit: slices.Concat(common, profile.Inherit),
		getenv:  cfg.Getenv,
		env:     maps.Clone(cfg.Env),
		timeout: cmp.Or(cfg.Timeout, DefaultTimeout),
	}, nil
}

// Name returns what failures call the program.
func (p *Program) Name() string { return p.name }

// Getenv returns the value that the program is given for a variable, unless a call overrides it.
func (p *Program) Getenv(name string) string {
	if value, set := p.env[name]; set || p.getenv == nil || !slices.Contains(p.inherit, name) {
		return value
	}
	return p.getenv(name)
}

// environ is never nil, which to exec would mean the whole of our own environment.
func (p *Program) environ(overrides map[string]string) []string {
	values := map[string]string{}
	for _, name := range slices.AppendSeq(slices.Clone(p.inherit), maps.Keys(p.env)) {
		values[name] = p.Getenv(name)
	}
	maps.Copy(values, overrides)
	environ := make([]string, 0, len(values))
	for name, value := range values {
		if value != "" {
			environ = append(environ, name+"="+value)
		}
	}
	return environ
}

// Find returns the program's file, or a [*runtimes.Failure] if there is none that can be run.
func (p *Program) Find() (string, error) {
	program := p.command[0]
	dirs := filepath.SplitList(p.Getenv("PATH"))
	if filepath.IsAbs(program) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(path) {
			return path, nil
		}
	}
	return "", runtimes.Failf(runtimes.ProviderUnavailable,
		"cannot find the program %s; install it, or give its path as the provider's command", program)
}
