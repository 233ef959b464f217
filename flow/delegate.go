package flow

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// Delegates is the part of a [Registry] that a run's subagents need. It is pinned with the run, so
// that they too keep their flows.
type Delegates struct {
	Agents  map[string]AgentDef `json:"agents"`
	Flows   map[string]Spec     `json:"flows,omitempty"`
	Routing []Route             `json:"routing,omitempty"`
}

// delegates collects the given agents, and those that they may give tasks to in turn.
func (reg *Registry) delegates(names []string) *Delegates {
	if len(names) == 0 {
		return nil
	}
	d := &Delegates{Agents: map[string]AgentDef{}, Flows: map[string]Spec{}}
	var add func(name string)
	add = func(name string) {
		agent, exists := reg.Agents[name]
		if _, added := d.Agents[name]; added || !exists {
			return
		}
		d.Agents[name] = agent
		if id := reg.routed(name, ""); id != "" {
			d.Routing, d.Flows[id] = append(d.Routing, Route{Agent: name, Flow: id}), reg.Flows[id]
			add(reg.Flows[id].Agent)
		}
		for _, next := range agent.Subagents {
			add(next)
		}
	}
	for _, name := range names {
		add(name)
	}
	return d
}

// A Task is what a run asks of a subagent.
type Task struct {
	// RunID is from [Run.ChildID].
	RunID, Agent, Text string
	// Budget is the subagent's share of its parent's, and Workspace the state that it starts from.
	Budget    Budget
	Workspace string
}

// ChildID returns the id of the subagent that a run's nth tool call starts, the same on every worker.
func (r *Run) ChildID(n int) string {
	const maxPrefix = 96
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", r.ID(), r.Seq, r.Accepted.UnixNano()))
	return fmt.Sprintf("%s-%x-%d", Clip(r.ID(), maxPrefix), sum[:4], n)
}

// Child dispatches a task as a run of its own, under this one's contracts and guardrails.
func (r *Run) Child(task Task) (*Run, error) {
	if r.Delegates == nil || !slices.Contains(r.Agent.Subagents, task.Agent) {
		return nil, Errorf(CodeUnknownAgent, "there is no subagent %.64q; the subagents are: %s", task.Agent, list(r.Agent.Subagents))
	}
	req := Request{Input: Prompt(task.Text), RunID: task.RunID, AgentID: task.Agent, ParentSession: r.Session, ToolService: r.Request.ToolService}
	if err := req.Validate(); err != nil {
		return nil, err
	}
	reg := Registry{Agents: r.Delegates.Agents, Flows: r.Delegates.Flows, Routing: r.Delegates.Routing}
	child, err := reg.dispatch(&Run{
		Tenant: r.Tenant, Request: req, Contracts: slices.Clip(r.Contracts), Capped: r.Capped, Msgpack: r.Msgpack,
		Parent: &Parent{RunID: r.ID(), Depth: r.Depth() + 1, Workspace: task.Workspace},
	}, Tenant{})
	if err == nil {
		child.inherit(r, task.Budget)
	}
	return child, err
}

func (r *Run) inherit(parent *Run, share Budget) {
	agent := &r.Agent
	agent.Budget = agent.Budget.Tighter(share)
	agent.Guardrails = slices.Concat(parent.Agent.Guardrails, agent.Guardrails)
	if len(agent.Fallbacks) == 0 && r.Flow.StrictModel == nil {
		agent.Fallbacks = parent.Agent.Fallbacks
	}
	if agent.Limits == nil {
		agent.Limits = parent.Agent.Limits
	} else {
		agent.Limits = new(agent.Limits.Or(parent.Agent.LimitsInForce()))
	}
	if r.Flow.ID == "" {
		r.Flow.Pool, r.Flow.Sandbox = parent.Flow.Pool, parent.Flow.Sandbox
	}
	if r.Flow.Sandbox != SandboxNone {
		r.Request.Workspace = parent.Request.Workspace
	}
}
