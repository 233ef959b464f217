// Package claudecode calls a model through the Claude Code CLI, with the login that the CLI has.
//
// It gives text as it is written, or one structured value. The CLI's tools, commands, attachments
// and settings are all turned off.
package claudecode

import (
	"context"
	"maps"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// API is the runtime's name in a configuration.
const API = "claude-code"

var profile = cli.Profile{
	Profile: process.Profile{
		Name:  "Claude Code",
		Usual: "claude",
		// The address goes with the key, which may be a gateway's.
		Inherit: []string{"CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"},
	},
	Version: "2.1.358",
	Login:   "run `claude auth login`, or set ANTHROPIC_API_KEY",
	CallID:  "claude-code-structured-output",
	// The limit holds for each request, but the CLI follows a cut-off with another request.
	OutputLimit:     runtimes.Approximated,
	StructuredTools: runtimes.Native,
	Streaming:       true,
	Prepare:         prepare,
	Read:            read,
}

var switches = map[string]string{
	// Without this, @path in a prompt sends that file to the provider, even with no tools.
	"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",

	// One call is one request, to the model that was asked for.
	"CLAUDE_CODE_MAX_RETRIES":                   "0",
	"MAX_STRUCTURED_OUTPUT_RETRIES":             "1",
	"CLAUDE_CODE_NO_MODEL_FALLBACK":             "1",
	"CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
	"CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK":      "1",
	"CLAUDE_CODE_DISABLE_REFUSAL_RETRY":         "1",
	"DISABLE_AUTO_COMPACT":                      "1",

	"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
	"CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO":     "1",
}

// A Runtime is a [runtimes.Runtime] that runs Claude Code once for each call.
type Runtime struct{ *cli.Runtime }

// New checks the configuration. It starts nothing.
func New(cfg process.Config) (*Runtime, error) {
	rt, err := cli.New(cfg, profile)
	if err != nil {
		return nil, err
	}
	return &Runtime{rt}, nil
}

// Probe reports whether the CLI runs and is logged in. It makes no model call.
func (r *Runtime) Probe(ctx context.Context) error {
	return cli.Probe(ctx, r.Runtime, "auth", "status")
}

func prepare(task *cli.Task, call *process.Call) error {
	call.Env = maps.Clone(switches)
	call.Args = []string{
		// Only this format has live text, and the name of the model that answered.
		"--print", "--output-format", "stream-json", "--verbose", "--include-partial-messages",
		"--tools", "", "--strict-mcp-config", "--disable-slash-commands", "--permission-mode", "dontAsk",
		"--safe-mode", "--setting-sources", "", "--no-session-persistence", "--max-turns", "1",
		"--model", task.Model, "--system-prompt-file", call.File("system.txt", []byte(task.System)),
	}
	if task.Parsed != nil {
		schema, err := schemaArgument(task)
		if err != nil {
			return err
		}
		call.Args = append(call.Args, "--json-schema", schema)
	}
	if task.MaxOutputTokens > 0 {
		call.Env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = strconv.Itoa(task.MaxOutputTokens)
	}
	switch level := task.ThinkLevel; level {
	case "":
	case "off":
		call.Env["CLAUDE_CODE_DISABLE_THINKING"] = "1"
	case "minimal", "ultra":
		nearest := map[string]string{"minimal": "low", "ultra": "max"}[level]
		task.Warnf("think_level %s was sent as %s, the nearest that Claude Code has", level, nearest)
		call.Args = append(call.Args, "--effort", nearest)
	default:
		call.Args = append(call.Args, "--effort", level)
	}
	return nil
}

// schemaArgument leaves out the name of the draft. The CLI knows only draft 7, and would refuse any
// other even for a schema that means the same in both.
func schemaArgument(task *cli.Task) (string, error) {
	var schema struct {
		Draft string         `json:"$schema,omitempty"`
		Rest  jsontext.Value `json:",embed"` //nolint:staticcheck // It does not know this option yet.
	}
	if task.Parsed.Type != "object" || json.Unmarshal(task.Schema, &schema) != nil {
		return "", runtimes.Failf(runtimes.InvalidRequest, "Claude Code takes only a schema of the type object, as it makes a tool of it")
	}
	return string(schema.Rest), nil
}
