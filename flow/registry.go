package flow

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A Registry is everything that the coordinator needs to turn a request into a run.
type Registry struct {
	Agents  map[string]AgentDef
	Flows   map[string]Spec
	Routing []Route
	// Tenants is never empty: a fleet that lists none has [DefaultTenant].
	Tenants map[string]Tenant
	// DirectModels are those that a request may call with no agent.
	DirectModels []runtimes.ModelRef
	Storage      Storage
	// Authenticated means that the fleet's users have credentials.
	Authenticated bool
}

// Tenant looks a tenant up.
func (reg *Registry) Tenant(name string) (Tenant, error) {
	tenant, ok := reg.Tenants[name]
	if !ok {
		return Tenant{}, Errorf(CodeUnknownTenant, "there is no tenant %.64q", name)
	}
	return tenant, nil
}

// Pools returns every pool that a run can be sent to.
func (reg *Registry) Pools() []string {
	pools := []string{DefaultPool}
	for _, spec := range reg.Flows {
		pools = append(pools, cmp.Or(spec.Pool, DefaultPool))
	}
	slices.Sort(pools)
	return slices.Compact(pools)
}

// Directory returns what a tenant may run.
func (reg *Registry) Directory(tenant Tenant) Directory {
	var dir Directory
	for _, id := range slices.Sorted(maps.Keys(reg.Agents)) {
		if agent := reg.Agents[id]; tenant.mayRun(id) {
			dir.Agents = append(dir.Agents, AgentInfo{ID: id, Description: agent.Description, Model: agent.Model.String()})
		}
	}
	for _, id := range slices.Sorted(maps.Keys(reg.Flows)) {
		if tenant.mayRun(reg.Flows[id].Agent) {
			dir.Flows = append(dir.Flows, id)
		}
	}
	for _, model := range reg.DirectModels {
		dir.Models = append(dir.Models, model.String())
	}
	return dir
}

func (t Tenant) mayRun(agent string) bool { return t.Agents == nil || slices.Contains(t.Agents, agent) }

// route picks the flow: the one asked for, else by agent and channel, else by agent, else the
// agent as itself.
func (reg *Registry) route(req *Request) (Spec, error) {
	if req.Direct {
		return Spec{Sandbox: SandboxNone}, nil
	}
	agent := cmp.Or(req.AgentID, DefaultAgent)
	id := cmp.Or(req.FlowID, reg.routed(agent, req.Channel), reg.routed(agent, ""))
	if id == "" {
		return Spec{Agent: agent}, nil
	}
	spec, ok := reg.Flows[id]
	if !ok {
		return Spec{}, Errorf(CodeUnknownFlow, "there is no flow %.64q", id)
	}
	spec.ID = id
	return spec, nil
}

func (reg *Registry) routed(agent, channel string) (flowID string) {
	for _, route := range reg.Routing {
		if route.Agent == agent && route.Channel == channel {
			return route.Flow
		}
	}
	return ""
}

// agent gives the same answer for an agent that is not the tenant's as for one that does not exist.
func (reg *Registry) agent(tenant Tenant, spec Spec, req *Request) (AgentDef, error) {
	if req.Direct {
		return reg.direct(req)
	}
	agent, ok := reg.Agents[spec.Agent]
	if ok && tenant.mayRun(spec.Agent) {
		agent.ID = spec.Agent
		agent.MaxIterations = cmp.Or(agent.MaxIterations, DefaultMaxIterations)
		return agent, nil
	}
	known := tenant.Agents
	if known == nil {
		known = slices.Sorted(maps.Keys(reg.Agents))
	}
	return AgentDef{}, Errorf(CodeUnknownAgent, "there is no agent %.64q; the agents are: %s", spec.Agent, list(known))
}

// direct returns the agent that stands for a bare model.
func (reg *Registry) direct(req *Request) (AgentDef, error) {
	if req.AgentID != "" || req.FlowID != "" || req.ToolService != "" {
		return AgentDef{}, Errorf(CodeInvalidRequest, "direct cannot go with agent_id, flow_id or tool_service")
	}
	for _, model := range reg.DirectModels {
		if model.String() == req.Model {
			return AgentDef{Model: model, MaxIterations: 1, Compaction: Compaction{Off: true}}, nil
		}
	}
	return AgentDef{}, Errorf(CodeUnknownAgent, "the model %.300q cannot be called directly; those that can are: %s",
		req.Model, list(reg.Directory(Tenant{}).Models))
}

func list(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
