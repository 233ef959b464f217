package flow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/flowfleet/flowfleet/contract"
)

// MaxDepth is how many levels of subagents a run may have below it.
const MaxDepth = 4

// Resolve routes a valid request, which has its run id, and pins all that it will run with.
func (reg *Registry) Resolve(tenantName string, req *Request) (*Run, error) {
	tenant, err := reg.Tenant(tenantName)
	if err != nil {
		return nil, err
	}
	return reg.dispatch(&Run{Tenant: tenantName, Request: *req, Capped: tenant.MaxConcurrent > 0}, tenant)
}

// dispatch takes the steps that need no worker, for a caller's request and a subagent's alike. The
// worker takes the last two: it opens the sandbox, and runs the harness.
func (reg *Registry) dispatch(run *Run, tenant Tenant) (_ *Run, err error) {
	// 1. Pick the flow.
	if run.Flow, err = reg.route(&run.Request); err != nil {
		return nil, err
	}
	// 2. Check the depth.
	if run.Depth() > MaxDepth {
		return nil, Errorf(CodeRecursionLimit, "subagents may be nested at most %d deep", MaxDepth)
	}
	// 3. Find the agent.
	if run.Agent, err = reg.agent(tenant, run.Flow, &run.Request); err != nil {
		return nil, err
	}
	// 4. Name the session. Its journal is its lock.
	run.nameSession()
	// 5. Pick the models, and apply the request's other choices.
	if err := cmp.Or(run.pickModel(), run.Agent.override(&run.Request), run.checkWorkspace(tenant)); err != nil {
		return nil, err
	}
	reg.pin(run, tenant)
	return run, nil
}

func (r *Run) nameSession() {
	req := &r.Request
	r.Flow.Session = cmp.Or(r.Flow.Session, SessionReuse)
	if r.Session = req.Session; r.Session == "" || r.Flow.Session != SessionReuse {
		r.Session = foundSession(req.RunID)
	}
	if r.ParentSession = req.ParentSession; r.Flow.Session == SessionChild {
		r.ParentSession = cmp.Or(req.ParentSession, req.Session, r.Flow.ParentSession)
	}
}

// pickModel lets a strict model bind. Else the request's choice beats the flow's, which beats the agent's.
func (r *Run) pickModel() error {
	agent, asked := &r.Agent, r.Request.Model
	if strict := r.Flow.StrictModel; strict != nil {
		agent.Model, agent.Fallbacks, agent.Models, agent.VisionModel, agent.Compaction.Model = *strict, nil, nil, nil, nil
	}
	if asked == "" {
		return nil
	}
	choices := agent.Choices()
	if preferred := r.Flow.PreferredModel; preferred != nil {
		choices = append(choices, *preferred)
	}
	var offered []string
	for _, model := range choices {
		if model.String() == asked {
			agent.Model, r.Flow.PreferredModel = model, nil
			return nil
		}
		offered = append(offered, model.String())
	}
	return Errorf(CodeInvalidRequest, "model %.300q is not one of agent %s's: %s", asked, agent.ID, list(offered))
}

func (r *Run) checkWorkspace(tenant Tenant) error {
	name := r.Request.Workspace
	if r.Flow.Sandbox == SandboxNone && (name != "" || len(r.Request.Files) > 0) {
		return Errorf(CodeInvalidRequest, "workspace and files: the flow %q runs without a workspace", r.Flow.ID)
	}
	if _, ok := tenant.Workspaces[name]; !ok && name != "" {
		known := slices.Sorted(maps.Keys(tenant.Workspaces))
		return Errorf(CodeInvalidRequest, "workspace %.64q is not listed for this tenant; those listed are: %s", name, list(known))
	}
	return nil
}

// pin copies into the run what it needs of the config.
func (reg *Registry) pin(run *Run, tenant Tenant) {
	for _, policy := range []*contract.Policy{tenant.Contract, run.Agent.Contract, run.Request.ModelContract} {
		if policy != nil {
			run.Contracts = append(run.Contracts, *policy)
		}
	}
	run.Agent.Contract, run.Agent.Models = nil, nil // both have served their purpose
	run.Flow.Sandbox = cmp.Or(run.Flow.Sandbox, SandboxWorkspace)
	run.Flow.Pool = cmp.Or(run.Flow.Pool, DefaultPool)
	run.Delegates = reg.delegates(run.Agent.Subagents)
}
