package config

import "github.com/flowfleet/flowfleet/flow"

var (
	sessionStrategies = map[string]flow.SessionStrategy{"reuse": flow.SessionReuse, "fresh": flow.SessionFresh, "child": flow.SessionChild}
	sandboxKinds      = map[string]flow.SandboxKind{"workspace": flow.SandboxWorkspace, "none": flow.SandboxNone}
)

func (c *Config) addFlow(name string, v value) error {
	spec := flow.Spec{ID: name, Session: flow.SessionReuse, Sandbox: flow.SandboxWorkspace, Pool: flow.DefaultPool}
	err := v.decode(keys{
		"agent":           into(&spec.Agent, noting(&c.agentRefs)),
		"session":         into(&spec.Session, oneOf(sessionStrategies)),
		"sandbox":         into(&spec.Sandbox, oneOf(sandboxKinds)),
		"pool":            into(&spec.Pool, value.name),
		"parent_session":  into(&spec.ParentSession, value.word),
		"strict_model":    into(&spec.StrictModel, optional(c.modelRef)),
		"preferred_model": into(&spec.PreferredModel, optional(c.modelRef)),
	})
	if err != nil {
		return err
	}
	if preferred, ok := v.get("preferred_model"); ok && spec.StrictModel != nil {
		return preferred.errorf("a flow may have strict_model or preferred_model, not both")
	}
	c.Registry.Flows[name] = spec
	return v.require("agent")
}

func (c *Config) addRoutes(list value) error {
	items, err := list.items()
	if err != nil {
		return err
	}
	lines := map[flow.Route]int{} // By what a route matches.
	for _, v := range items {
		var route flow.Route
		err := v.decode(keys{
			"agent":   into(&route.Agent, noting(&c.agentRefs)),
			"channel": into(&route.Channel, value.prose),
			"flow":    into(&route.Flow, noting(&c.flowRefs)),
		})
		if err != nil {
			return err
		}
		if err := v.require("agent", "flow"); err != nil {
			return err
		}
		matches := flow.Route{Agent: route.Agent, Channel: route.Channel}
		if line, taken := lines[matches]; taken {
			return v.errorf("the route on line %d has the same agent and channel", line)
		}
		lines[matches] = v.line
		c.Registry.Routing = append(c.Registry.Routing, route)
	}
	return nil
}
