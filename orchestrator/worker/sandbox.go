package worker

import (
	"context"
	"errors"
	"sync"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/sandbox"
	"github.com/flowfleet/flowfleet/harness/sandbox/scratch"
	"github.com/flowfleet/flowfleet/harness/workspace"
)

// sandboxes opens the workspaces of a worker's runs. It lasts as long as the config that it was made from.
type sandboxes struct {
	custom, listed sandbox.Factory
	sessions       workspace.Cache
	sweeping       sync.WaitGroup
}

func newSandboxes(cfg Config) *sandboxes {
	s := &sandboxes{custom: cfg.Sandbox, listed: sandbox.Local(cfg.Workspaces)}
	s.sweeping.Go(func() {
		if err := scratch.Sweep(); err != nil {
			cfg.Log.Warn("the workspaces of dead workers could not be removed", "error", err)
		}
	})
	return s
}

func (s *sandboxes) close() {
	s.sessions.Clear()
	s.sweeping.Wait()
}

func (a *attempt) openSandbox(ctx context.Context) (sandbox.Sandbox, error) {
	boxes, run := a.kit.sandboxes, a.run
	spec := sandbox.Spec{Tenant: run.Tenant, Session: run.Session, Workspace: run.Request.Workspace}
	switch {
	case run.Flow.Sandbox == flow.SandboxNone:
		return sandbox.Empty(), nil
	case (boxes.custom != nil || spec.Workspace != "") && len(run.Request.Files) > 0:
		return nil, flow.Errorf(flow.CodeInvalidRequest, "files can be attached only to a session's own workspace, which this run does not have")
	case boxes.custom != nil:
		return boxes.custom(ctx, spec)
	case spec.Workspace != "":
		return boxes.listed(ctx, spec)
	}
	blobs := a.worker.sessions.Store.Blobs(run.Tenant, run.Session)
	if err := a.attachFiles(ctx, blobs); err != nil {
		return nil, err
	}
	return boxes.sessions.Open(ctx, workspace.Owner{Tenant: run.Tenant, Session: run.Session}, blobs, a.journal.State().Workspace), nil
}

// attachFiles adds the request's files to the workspace, unless an earlier attempt has.
func (a *attempt) attachFiles(ctx context.Context, blobs workspace.Blobs) error {
	state := a.journal.State()
	if len(a.run.Request.Files) == 0 || state.WorkspaceSaved {
		return nil
	}
	tree, err := workspace.Load(ctx, blobs, state.Workspace)
	if err != nil {
		return err
	}
	err = tree.Attach(ctx, a.run.Request.Files)
	if refusal, ok := errors.AsType[workspace.Refusal](err); ok {
		return flow.Errorf(flow.CodeInvalidRequest, "files: %v", refusal)
	}
	if err == nil {
		a.journal.Add(journal.Record{Workspace: new(tree.State())})
	}
	return err
}
