// Package codex calls a model through the Codex CLI, with the login that the CLI has.
//
// It gives text or one structured value, all at once. The CLI's tools, skills and settings are all
// turned off.
package codex

import (
	"context"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// API is the runtime's name in a configuration.
const API = "codex"

const (
	keyVariable = "CODEX_API_KEY"
	// addressVariable is read only from [process.Config.Env]. The worker's own is meant for another
	// provider, which must not be sent this one's login.
	addressVariable = "OPENAI_BASE_URL"
)

// A Runtime is a [runtimes.Runtime] that runs Codex once for each call.
type Runtime struct{ *cli.Runtime }

// New checks the configuration. It starts nothing.
func New(cfg process.Config) (*Runtime, error) {
	provider, err := providerSetting(cfg.Env[addressVariable])
	if err != nil {
		return nil, err
	}
	rt, err := cli.New(cfg, cli.Profile{
		Profile:         process.Profile{Name: "Codex", Usual: "codex", Inherit: []string{"CODEX_HOME", keyVariable}},
		Version:         "0.177.4",
		Login:           "run `codex login`, or set " + keyVariable,
		CallID:          "codex-structured-output",
		StructuredTools: runtimes.Native,
		Prepare:         func(task *cli.Task, call *process.Call) error { return prepare(task, call, provider) },
		Read:            read,
	})
	if err != nil {
		return nil, err
	}
	return &Runtime{rt}, nil
}

// Probe reports whether the CLI runs and has credentials. It makes no model call.
func (r *Runtime) Probe(ctx context.Context) error {
	// The status knows only of a stored login, and a server of one's own may need none.
	if cli.Getenv(r.Runtime, keyVariable) != "" || cli.Getenv(r.Runtime, addressVariable) != "" {
		return cli.Probe(ctx, r.Runtime)
	}
	return cli.Probe(ctx, r.Runtime, "login", "status")
}
