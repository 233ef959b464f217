// Package config reads fleet.yaml.
//
// One file serves both programs. The coordinator takes the [Config.Registry]; a worker takes the
// providers, tools and workspaces. Either half may be missing, and ${VAR} is expanded only when a
// worker asks for its half, so the coordinator needs none of the worker's secrets.
//
// Nothing in the file is ignored. Every error is an [*Error].
package config

import (
	"cmp"
	"path/filepath"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Config is a fleet.yaml that has been read and checked.
type Config struct {
	// Registry has its defaults filled in, its prompts and contracts read and its paths absolute.
	Registry flow.Registry

	// dir is the file's folder, to which its paths are relative.
	dir    string
	getenv func(string) (string, bool)

	providers []provider
	commands  []command
	hooks     []hook
	mcp       mcpSection
	shell     shellSection
	auth      authSection
	// adjustments are the changes to built-in tools, by name.
	adjustments map[string]toolSettings

	// What the file refers to, and where, for the checks that follow once it has all been read.
	agentPlaces                                 []reference
	agentsAt                                    place
	agentRefs, flowRefs, providerRefs, toolRefs []reference
}

// Load reads the file at path. getenv, usually [os.LookupEnv], is kept for [Config.Providers],
// [Config.Tools] and [Config.Commands]; Load itself does not call it.
//
// The file, and each prompt_file, may hold 1 MiB of UTF-8, or of UTF-16 with a byte order mark.
// The file may have 20,000 keys and 64 levels, and come to 8 MiB with its aliases written out.
func Load(path string, getenv func(string) (string, bool)) (*Config, error) {
	start := place{file: path, line: 1}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, place{file: path}.wrap(err)
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	root, err := parse(start, text)
	if err != nil {
		return nil, err
	}

	c := newConfig()
	c.dir, c.getenv, c.agentsAt = dir, getenv, start.child("agents", 1)
	err = value{start, root}.decode(keys{
		"providers": named(c.addProvider),
		"agents":    c.addAgents,
		"flows":     named(c.addFlow),
		"routing":   c.addRoutes,
		"tools":     named(c.addTool),
		"tenants":   named(c.addTenant),
		"mcp":       named(c.addMCP),
		"shell":     c.readShell,
		"auth":      c.readAuth,
		"gateway":   c.readGateway,
		"retention": c.readRetention,
		"limits":    c.readLimits,
	})
	if err != nil {
		return nil, err
	}
	if len(c.Registry.Tenants) == 0 {
		c.Registry.Tenants[flow.DefaultTenant] = flow.Tenant{}
	}
	if err := cmp.Or(c.checkRegistry(), c.checkAuth()); err != nil {
		return nil, err
	}
	return c, nil
}

// ForModel returns the config of a fleet with no file: one agent, main, which has no tools.
func ForModel(model runtimes.ModelRef) *Config {
	c := newConfig()
	agent := newAgent(flow.DefaultAgent)
	agent.Model = model
	c.Registry.Agents[agent.ID] = agent
	c.Registry.Tenants[flow.DefaultTenant] = flow.Tenant{}
	c.providerRefs = []reference{{name: model.Provider}}
	return c
}

func newConfig() *Config {
	return &Config{
		Registry: flow.Registry{
			Agents:  map[string]flow.AgentDef{},
			Flows:   map[string]flow.Spec{},
			Tenants: map[string]flow.Tenant{},
		},
		adjustments: map[string]toolSettings{},
	}
}
