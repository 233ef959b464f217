package main

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/profile"
)

// A call may have to wait for a local model to load.
const probeTimeout, callTimeout = 10 * time.Second, 2 * time.Minute

func (up *checkup) checkProviders(call bool) {
	configs, _ := up.file.Providers() // load has met any error
	models := map[string][]string{}
	for name := range configs {
		models[name] = nil
	}
	for _, id := range slices.Sorted(maps.Keys(up.file.Registry.Agents)) {
		agent := up.file.Registry.Agents[id]
		for _, model := range agent.AllModels() {
			if !slices.Contains(models[model.Provider], model.Model) {
				models[model.Provider] = append(models[model.Provider], model.Model)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if len(models[name]) == 0 { // no agent in this file uses it
			models[name] = slices.Sorted(maps.Keys(configs[name].Models))
		}
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		reachable := up.add("provider "+name, profile.Probe(ctx, name, configs[name], os.Getenv, models[name]))
		cancel()
		if !call || !reachable {
			continue
		}
		for _, id := range models[name] {
			model := runtimes.ModelRef{Provider: name, Model: id}
			up.add("a call to "+model.String(), up.call(model))
		}
	}
}

// call belongs to no run, so it has no ledger, but it heeds the worker's policy.
func (up *checkup) call(model runtimes.ModelRef) error {
	if err := up.allows(model, runtimes.Request{}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	return profile.Conform(ctx, up.worker.Providers[model.Provider], model.Model)
}
