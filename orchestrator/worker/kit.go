package worker

import (
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/harness"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/harness/verify"
)

// A kit is the part of a worker that a reload replaces. An attempt keeps the one that it began with.
type kit struct {
	gate      *gate.Gate
	contract  *contract.Policy
	toolbox   *toolbox
	sandboxes *sandboxes
	stopHooks map[string]verify.Hook
	harness   HarnessRunner
	// foreign means that the harness or the sandboxes are the embedding program's.
	foreign bool

	// users are the attempts, and the worker while this is its latest kit.
	users atomic.Int64
}

func newKit(cfg Config) (k *kit, err error) {
	k = &kit{
		gate: gate.New(cfg.Providers, cfg.ObservePayload), stopHooks: cfg.StopHooks, harness: cfg.Harness,
		foreign: cfg.Harness != nil || cfg.Sandbox != nil,
	}
	if k.harness == nil {
		k.harness = harness.Loop{}
	}
	if cfg.Contract != nil {
		if k.gate, err = k.gate.With(*cfg.Contract); err != nil {
			return nil, fmt.Errorf("the worker's contract: %w", err)
		}
		k.contract = new(*cfg.Contract)
	}
	if k.toolbox, err = newToolbox(cfg); err != nil {
		return nil, err
	}
	k.sandboxes = newSandboxes(cfg)
	k.users.Store(1)
	return k, nil
}

func (k *kit) release() {
	if k != nil && k.users.Add(-1) == 0 {
		k.toolbox.close()
		k.sandboxes.close()
	}
}

// takeKit returns the latest kit, which the caller must release.
func (w *Worker) takeKit() *kit {
	w.kitMu.Lock()
	defer w.kitMu.Unlock()
	w.kit.users.Add(1)
	return w.kit
}

// Reload gives the runs that the worker takes up from now on the config's providers, tools, hooks,
// contract, sandboxes and harness: all of them or, if there is an error, none.
func (w *Worker) Reload(cfg Config) error {
	// A run that was accepted with a hook may still come for it.
	hooks := map[string]verify.Hook{}
	w.kitMu.Lock()
	if w.kit != nil {
		maps.Copy(hooks, w.kit.stopHooks)
	}
	w.kitMu.Unlock()
	maps.Copy(hooks, cfg.StopHooks)
	cfg.Log, cfg.StopHooks = w.cfg.Log, hooks
	k, err := newKit(cfg)
	if err == nil {
		w.swapKit(k).release()
	}
	return err
}

// swapKit returns the kit that is no longer needed. After nil, the worker takes no other.
func (w *Worker) swapKit(k *kit) *kit {
	w.kitMu.Lock()
	defer w.kitMu.Unlock()
	if w.kit != nil {
		k, w.kit = w.kit, k
	}
	return k
}
