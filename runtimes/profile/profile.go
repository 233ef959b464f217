// Package profile builds providers from their settings, and knows the ones that need none.
package profile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/bridge"
	"github.com/flowfleet/flowfleet/runtimes/claudecode"
	"github.com/flowfleet/flowfleet/runtimes/codex"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
	"github.com/flowfleet/flowfleet/runtimes/internal/local"
	"github.com/flowfleet/flowfleet/runtimes/opencode"
	"github.com/flowfleet/flowfleet/runtimes/process"
	"github.com/flowfleet/flowfleet/runtimes/replay"
)

// New returns one provider. For a preset as it is, pass its name and the zero Config. It reads a
// recording, but no key, and starts and connects to nothing. The provider keeps getenv, its only way
// to the environment, and calls it concurrently.
func New(name string, c Config, getenv func(string) string) (runtimes.Provider, error) {
	if err := Check(name, c); err != nil {
		return runtimes.Provider{}, err
	}
	return resolve(name, c).provider(getenv)
}

// Build returns the configured providers and the presets by name, each as [New] does.
func Build(configs map[string]Config, getenv func(string) string) (map[string]runtimes.Provider, error) {
	providers := make(map[string]runtimes.Provider, len(configs)+len(presets))
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		var err error
		if providers[name], err = New(name, configs[name], getenv); err != nil {
			return nil, fmt.Errorf("provider %s: %w", name, err)
		}
	}
	for name := range presets {
		if _, configured := configs[name]; configured {
			continue
		}
		var err error
		if providers[name], err = New(name, Config{}, getenv); err != nil {
			// The variable may be meant for another program, so only a call should trip over it.
			providers[name] = runtimes.Provider{Runtime: unusable{err}}
		}
	}
	return providers, nil
}

func (e entry) provider(getenv func(string) string) (p runtimes.Provider, err error) {
	p = runtimes.Provider{AuthOrigin: e.AuthOrigin, AllowUnenforcedLimit: e.AllowUnenforcedLimit, Limits: e.Limits, Models: maps.Clone(e.Models)}
	var client *httpapi.Client
	switch {
	case e.API == APIReplay:
		p.Runtime, err = replay.Open(e.File)
	case slices.Contains(programAPIs, e.API):
		p.Runtime, err = e.program(getenv)
	default:
		client, err = e.server(getenv)
		p.Runtime = client
	}
	switch {
	case err != nil:
		return runtimes.Provider{}, err
	case e.preset.local != nil:
		rt := local.New(client, e.preset.local)
		p.Runtime, p.Lookup = rt, rt.Facts
	case e.preset.catalog != "":
		p.Lookup = func(model string) runtimes.ModelFacts { return catalogFacts(e.preset.catalog, model) }
	}
	return p, nil
}

// A program is a runtime that can tell, without a model call, whether it is able to run.
type program interface {
	runtimes.Runtime
	Probe(ctx context.Context) error
}

func (e entry) program(getenv func(string) string) (program, error) {
	cfg := process.Config{
		Command: e.Command, Dir: e.Dir, Env: e.Env, Getenv: getenv, Timeout: e.Timeout, StructuredOutput: e.StructuredOutput,
	}
	switch e.API {
	case APIClaudeCode:
		return claudecode.New(cfg)
	case APICodex:
		return codex.New(cfg)
	case APIOpenCode:
		return opencode.New(cfg)
	}
	return bridge.New(cfg)
}

// unusable is a preset whose variable is bad. It sends nothing, and says why.
type unusable struct{ cause error }

func (u unusable) Stream(context.Context, *runtimes.Request, func(runtimes.Delta)) (*runtimes.Result, error) {
	return nil, runtimes.Failf(runtimes.InvalidRequest, "%v", u.cause)
}

func (unusable) Capabilities() runtimes.Capabilities { return httpapi.Capabilities() }
