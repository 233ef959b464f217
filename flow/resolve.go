package flow

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/contract"
)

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

// Resolve routes a valid request, which has its run id, and pins all that it will run with.
func (reg *Registry) Resolve(tenantName string, req *Request) (*Run, error) {
	tenant, err := reg.Tenant(tenantName)
	if err != nil {
		return nil, err
	}
	spec, err := reg.route(req)
	if err != nil {
		return nil, err
	}
	agent, err := reg.agent(tenant, spec.Agent)
	if err != nil {
		return nil, err
	}
	if err := agent.override(req); err != nil {
		return nil, err
	}
	if err := checkWorkspace(tenant, spec, req.Workspace); err != nil {
		return nil, err
	}

	run := &Run{Tenant: tenantName, Request: *req, Session: req.Session, Flow: spec}
	if req.Session == "" || spec.Session == SessionFresh {
		run.Session = foundSession(req.RunID)
	}
	for _, policy := range []*contract.Policy{tenant.Contract, agent.Contract, req.ModelContract} {
		if policy != nil {
			run.Contracts = append(run.Contracts, *policy)
		}
	}
	agent.Contract, agent.Models = nil, nil // both have served their purpose
	run.Agent = agent
	return run, nil
}

// route picks the flow: the one asked for, else by agent and channel, else by agent, else the
// agent as itself.
func (reg *Registry) route(req *Request) (Spec, error) {
	agent := cmp.Or(req.AgentID, DefaultAgent)
	id := cmp.Or(req.FlowID, reg.routed(agent, req.Channel), reg.routed(agent, ""))
	spec := Spec{Agent: agent}
	if id != "" {
		var ok bool
		if spec, ok = reg.Flows[id]; !ok {
			return Spec{}, Errorf(CodeUnknownFlow, "there is no flow %.64q", id)
		}
	}
	spec.ID = id
	spec.Session = cmp.Or(spec.Session, SessionReuse)
	spec.Sandbox = cmp.Or(spec.Sandbox, SandboxWorkspace)
	spec.Pool = cmp.Or(spec.Pool, DefaultPool)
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
func (reg *Registry) agent(tenant Tenant, id string) (AgentDef, error) {
	agent, ok := reg.Agents[id]
	if ok && (tenant.Agents == nil || slices.Contains(tenant.Agents, id)) {
		agent.ID = id
		agent.MaxIterations = cmp.Or(agent.MaxIterations, DefaultMaxIterations)
		return agent, nil
	}
	known := tenant.Agents
	if known == nil {
		known = slices.Sorted(maps.Keys(reg.Agents))
	}
	return AgentDef{}, Errorf(CodeUnknownAgent, "there is no agent %.64q; the agents are: %s", id, list(known))
}

func checkWorkspace(tenant Tenant, spec Spec, name string) error {
	if name == "" {
		return nil
	}
	if spec.Sandbox == SandboxNone {
		return Errorf(CodeInvalidRequest, "workspace: the flow %q runs without one", spec.ID)
	}
	if _, ok := tenant.Workspaces[name]; !ok {
		known := slices.Sorted(maps.Keys(tenant.Workspaces))
		return Errorf(CodeInvalidRequest, "workspace %.64q is not listed for this tenant; those listed are: %s", name, list(known))
	}
	return nil
}

// override applies a request's choices to the agent, within what the agent allows.
func (a *AgentDef) override(req *Request) error {
	if req.Model != "" {
		if err := a.pickModel(req.Model); err != nil {
			return err
		}
	}
	if err := lower("max_iterations", &a.MaxIterations, req.MaxIterations); err != nil {
		return err
	}
	if err := lower("max_output_tokens", &a.MaxOutputTokens, req.MaxOutputTokens); err != nil {
		return err
	}
	a.ToolChoice = cmp.Or(req.ToolChoice, a.ToolChoice)
	a.ThinkLevel = cmp.Or(req.ThinkLevel, a.ThinkLevel)
	a.Sampling.Temperature = cmp.Or(req.Temperature, a.Sampling.Temperature)
	a.Sampling.TopP = cmp.Or(req.TopP, a.Sampling.TopP)
	a.Sampling.Seed = cmp.Or(req.Seed, a.Sampling.Seed)
	if len(req.Stop) > 0 {
		a.Sampling.Stop = req.Stop
	}
	if a.Prompt != "" && req.System != "" {
		a.Prompt += "\n\n"
	}
	a.Prompt += req.System
	return nil
}

func (a *AgentDef) pickModel(asked string) error {
	var offered []string
	for _, model := range a.Choices() {
		if model.String() == asked {
			a.Model = model
			return nil
		}
		offered = append(offered, model.String())
	}
	return Errorf(CodeInvalidRequest, "model %.300q is not one of agent %s's: %s", asked, a.ID, list(offered))
}

// lower replaces a limit, where zero is none, with a smaller one.
func lower(name string, limit, asked *int) error {
	if asked == nil {
		return nil
	}
	if *limit > 0 && *asked > *limit {
		return Errorf(CodeInvalidRequest, "%s %d is above the agent's limit of %d", name, *asked, *limit)
	}
	*limit = *asked
	return nil
}

func list(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
