package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/profile"
)

// A reference is a name that has to be defined somewhere else.
type reference struct {
	at   place
	name string
}

// noting returns a reader of names that adds each to refs.
func noting(refs *[]reference) func(value) (string, error) {
	return func(v value) (string, error) {
		name, err := v.name()
		*refs = append(*refs, reference{v.place, name})
		return name, err
	}
}

// checkRegistry checks the references that stay within one program's half of the file.
func (c *Config) checkRegistry() error {
	return cmp.Or(
		checkDefined("agent", c.agentRefs, c.Registry.Agents),
		checkDefined("flow", c.flowRefs, c.Registry.Flows),
		c.checkAdjustments(),
	)
}

func checkDefined[T any](noun string, refs []reference, defined map[string]T) error {
	for _, ref := range refs {
		if _, ok := defined[ref.name]; !ok {
			return ref.at.errorf("unknown %s %q; the %[1]ss are: %[3]s", noun, ref.name, listKeys(defined))
		}
	}
	return nil
}

// CheckAgents checks that there is an agent, as there must be for a coordinator.
func (c *Config) CheckAgents() error {
	if len(c.Registry.Agents) == 0 {
		return c.agentsAt.errorf("at least one agent is required, such as main: {model: ollama:qwen3}")
	}
	return nil
}

// CheckWhole checks that a worker with only this file could run every agent: that each provider is
// in the file or a preset, and each tool that is named in full is in the file, built in or an MCP
// server's. Denied tools count too, since a misspelt denial denies nothing.
func (c *Config) CheckWhole() error {
	providers := map[string]bool{}
	for _, p := range c.providers {
		providers[p.name] = true
	}
	for _, ref := range c.providerRefs {
		if !providers[ref.name] && !profile.IsPreset(ref.name) {
			return ref.at.errorf("unknown provider %q: it is not a preset, such as openai or ollama, nor under providers, which has %s",
				ref.name, listKeys(providers))
		}
	}

	own := c.ownTools()
	for _, ref := range c.toolRefs {
		if !own[ref.name] && c.serverOf(ref.name) == "" && !slices.Contains(c.mcp.serviceTools, ref.name) {
			return ref.at.errorf("unknown tool %q; the tools are: %s; if a tenant serves it, add %[1]s: {service: true} to tools", ref.name, listKeys(own))
		}
	}
	return nil
}

// CheckRuntimes checks that no agent needs what the runtime of one of its models cannot do.
func (c *Config) CheckRuntimes(providers map[string]runtimes.Provider) error {
	for _, ref := range c.agentPlaces {
		agent := c.Registry.Agents[ref.name]
		oneTool := len(agent.Tools) == 1 && !strings.Contains(agent.Tools[0], "*")
		mode := agent.ToolChoice.Mode
		free := len(agent.Tools) > 0 && mode != runtimes.ChooseNone && mode != runtimes.ChooseTool && (mode != runtimes.ChooseRequired || !oneTool)
		for _, model := range agent.AllModels() {
			runtime := providers[model.Provider].Runtime
			if runtime == nil {
				continue
			}
			switch can := runtime.Capabilities(); {
			case free && !can.FreeToolChoice:
				return ref.at.errorf("%s cannot choose among tools; give the agent no tools, or name one in tool_choice", model)
			case agent.ToolChoice.Forced() && can.StructuredTools == runtimes.Unavailable:
				return ref.at.errorf("%s cannot be made to call a tool; see the provider's structured_output", model)
			case agent.VisionModel != nil && model == *agent.VisionModel && !can.Images:
				return ref.at.errorf("%s cannot be sent images, so it cannot be the vision_model", model)
			}
		}
	}
	return nil
}
