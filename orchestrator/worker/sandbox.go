package worker

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/sandbox"
)

// sandboxes opens the workspaces of a worker's runs. It lasts as long as the config that it was made from.
type sandboxes struct{ open sandbox.Factory }

func newSandboxes(cfg Config) (*sandboxes, error) {
	if cfg.Sandbox != nil {
		return &sandboxes{cfg.Sandbox}, nil
	}
	return &sandboxes{sandbox.Local(cfg.Workspaces)}, nil
}

func (*sandboxes) close() {}

func (a *attempt) openSandbox(ctx context.Context) (sandbox.Sandbox, error) {
	if a.run.Flow.Sandbox == flow.SandboxNone {
		return sandbox.Empty(), nil
	}
	return a.kit.sandboxes.open(ctx, sandbox.Spec{Tenant: a.run.Tenant, Session: a.run.Session, Workspace: a.run.Request.Workspace})
}
