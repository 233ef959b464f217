package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/embedded"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/orchestrator/config"
	"github.com/flowfleet/flowfleet/orchestrator/coordinator"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/profile"
	"github.com/flowfleet/flowfleet/telemetry/export"
)

// A localFleet is NATS, a coordinator and a worker in this process.
type localFleet struct {
	telemetry   *export.Providers
	server      *embedded.Server
	coordinator *coordinator.Coordinator
	worker      *worker.Worker

	coordinating, working *task
}

// localConfig returns the config of a local fleet, from a file, a model, or both.
func localConfig(path, modelName string) (file *config.Config, err error) {
	var model runtimes.ModelRef
	if modelName != "" {
		if model, err = runtimes.ParseModelRef(modelName); err != nil {
			return nil, err
		}
	}
	if path == "" {
		if !profile.IsPreset(model.Provider) {
			return nil, fmt.Errorf("%q is no preset provider, and no config was read; give the file that defines it with --config, "+
				"or name a running fleet with --nats", model.Provider)
		}
		return config.ForModel(model), nil
	}
	if file, err = config.Load(path, os.LookupEnv); err != nil {
		return nil, err
	}
	// Whoever runs the fleet may pick any model. Contracts still apply.
	for id, agent := range file.Registry.Agents {
		agent.Model = cmp.Or(model, agent.Model)
		file.Registry.Agents[id] = agent
	}
	// There is only the one worker, so every flow goes to its pool.
	for id, spec := range file.Registry.Flows {
		spec.Pool = flow.DefaultPool
		file.Registry.Flows[id] = spec
	}
	return file, cmp.Or(file.CheckAgents(), file.CheckWhole())
}

// startLocal returns once the fleet takes requests. Its worker has not started yet.
func startLocal(ctx context.Context, registry flow.Registry, cfg worker.Config, store embedded.Config) (_ *localFleet, err error) {
	f := &localFleet{}
	if f.telemetry, err = export.Start(ctx, "flowfleet", store.Log); err != nil {
		return nil, err
	}
	if f.server, err = embedded.Start(store); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.server.Close())
		}
	}()
	cfg.NATSOptions, cfg.Log = []nats.Option{f.server.InProcess()}, store.Log
	cfg.TracerProvider, cfg.MeterProvider = f.telemetry.Traces, f.telemetry.Metrics
	if f.worker, err = worker.New(cfg); err != nil {
		return nil, err
	}
	f.coordinator, err = coordinator.New(coordinator.Config{
		Registry: registry, Embedded: true, NATSOptions: cfg.NATSOptions,
		Log: cfg.Log, TracerProvider: cfg.TracerProvider, MeterProvider: cfg.MeterProvider,
	})
	if err != nil {
		return nil, err
	}

	f.coordinator.WatchDisk(store.Dir)
	f.coordinating = startTask(ctx, f.coordinator.Run)
	select {
	case <-f.coordinator.Started():
	case <-f.coordinating.ended:
		return nil, cmp.Or(f.coordinating.err, ctx.Err())
	}
	return f, nil
}

func (f *localFleet) startWorker() { f.working = startTask(context.Background(), f.worker.Run) }

func (f *localFleet) ready() bool { return f.coordinator.Ready() && f.worker.Ready() }

// stop ends the worker first, since it needs the other two to hand its runs back.
func (f *localFleet) stop() error {
	defer f.telemetry.Close()
	return errors.Join(f.working.stop(), f.coordinating.stop(), f.server.Close())
}

// A task is a function that runs in the background until it is stopped.
type task struct {
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

func startTask(ctx context.Context, run func(context.Context) error) *task {
	ctx, cancel := context.WithCancel(ctx)
	t := &task{cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(t.ended)
		t.err = run(ctx)
	}()
	return t
}

func (t *task) stop() error {
	if t == nil {
		return nil
	}
	t.cancel()
	<-t.ended
	return t.err
}
