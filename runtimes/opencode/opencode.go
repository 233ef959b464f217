// Package opencode calls a model through the OpenCode CLI, with the providers and logins that the
// CLI has. A model's name is PROVIDER/MODEL.
//
// It gives text, all at once. The CLI cannot enforce a schema, so structured output is refused
// unless the configuration accepts [process.Prompted]. The CLI's tools are all denied.
package opencode

import (
	"bytes"
	"context"
	"strconv"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// API is the runtime's name in a configuration.
const API = "opencode"

// retryGrace is long enough for the CLI to report an error that it does not retry, and shorter than
// its wait before one that it does.
const retryGrace = 700 * time.Millisecond

// disabled are the parts of the CLI that would read files into a prompt, or make other requests.
var disabled = []string{"PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "AUTOCOMPACT", "AUTOUPDATE", "LSP_DOWNLOAD"}

// A Runtime is a [runtimes.Runtime] that runs OpenCode once for each call.
type Runtime struct{ *cli.Runtime }

// New checks the configuration. It starts nothing.
func New(cfg process.Config) (*Runtime, error) {
	base, err := parseSettings(cfg.Env[settingsVariable])
	if err != nil {
		return nil, err
	}
	rt, err := cli.New(cfg, cli.Profile{
		Profile: process.Profile{Name: "OpenCode", Usual: "opencode", Inherit: []string{
			"OPENCODE_API_KEY", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR",
			"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME",
		}},
		Version: "1.19.5",
		Login:   "run `opencode auth login`, or name the key's variable in the provider's env",
		CallID:  "opencode-prompted-output",
		// It takes a limit, but what it sends for one depends on its provider, and we cannot see that.
		OutputLimit: runtimes.Approximated,
		Prepare:     func(task *cli.Task, call *process.Call) error { return prepare(task, call, base) },
		Read:        read,
	})
	if err != nil {
		return nil, err
	}
	return &Runtime{rt}, nil
}

// Probe reports whether the CLI runs. Its logins are for each provider, and are not checked.
func (r *Runtime) Probe(ctx context.Context) error { return cli.Probe(ctx, r.Runtime) }

func prepare(task *cli.Task, call *process.Call, base settings) error {
	content, err := base.withAgent(call.File("system.txt", []byte(task.System)))
	if err != nil {
		return runtimes.Failf(runtimes.RuntimeFailure, "the settings of OpenCode cannot be written as JSON")
	}
	// Its usual database would keep every conversation, and calls that start together clash over it.
	call.Env = map[string]string{settingsVariable: content, "OPENCODE_DB": ":memory:"}
	for _, part := range disabled {
		call.Env["OPENCODE_DISABLE_"+part] = "1"
	}
	if task.MaxOutputTokens > 0 {
		call.Env["OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"] = strconv.Itoa(task.MaxOutputTokens)
	}
	call.Args = []string{
		"run", "--pure", "--format", "json", "--thinking", "--model", task.Model, "--agent", agentName,
		"--title", agentName, // Without one it asks a model for a title.
		"--print-logs", "--log-level", "ERROR",
	}
	if task.ThinkLevel != "" {
		variant := task.ThinkLevel
		if variant == "off" {
			variant = "none"
		}
		task.Warnf("think_level was sent as the variant %s, which OpenCode ignores unless the model has it", variant)
		call.Args = append(call.Args, "--variant", variant)
	}
	// It retries for over a minute and has no switch for that, but it logs each failed request.
	call.Grace = retryGrace
	call.Retrying = func(line []byte) bool { return bytes.Contains(line, []byte(`message="stream error"`)) }
	return nil
}
