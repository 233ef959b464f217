package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/alecthomas/kong"
	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/coordinate"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
)

type devCmd struct {
	Config string `env:"FLEET_CONFIG" placeholder:"FILE" help:"The config file (default: fleet.yaml, unless --model is given)."`
	Model  string `env:"FLEET_MODEL" placeholder:"PROVIDER:MODEL" help:"The model of every agent. Without --config, it defines the one agent."`
	coordinate.Addresses
	work.Contract
	work.Capacity
	cli.Logging
}

func (c *devCmd) Run(parsed *kong.Context, g *globals) error {
	if cli.Given(parsed, "nats") || cli.Given(parsed, "tenant") || cli.GivenCredential(parsed) != "" {
		return errors.New("dev starts a NATS of its own, for every tenant, and takes no --nats, --tenant or credentials")
	}
	if c.Model == "" {
		c.Config = cmp.Or(c.Config, "fleet.yaml")
	}
	file, err := localConfig(c.Config, c.Model)
	if errors.Is(err, os.ErrNotExist) && c.Config == "fleet.yaml" {
		return errors.Join(err, errors.New("write one with `fleet init`, or give --model"))
	}
	if err != nil {
		return err
	}
	if err := c.CheckHTTP(file); err != nil {
		return err
	}
	file.Hide(c.Data)
	cfg, err := work.Configure(file, c.Contract)
	if err != nil {
		return err
	}
	cfg.Slots = int(c.Slots)

	stop, abort := cli.Interrupts()
	log := c.Logger()
	store, err := c.Embedded(file, log)
	if err != nil {
		return err
	}
	local, err := startLocal(context.Background(), file.Registry, cfg, store)
	if err != nil {
		return err
	}
	context.AfterFunc(abort, local.worker.Abort)
	web, err := c.StartHTTP(stop, coordinate.HTTPConfig{
		File: file, NATSOptions: []nats.Option{local.server.InProcess()}, Ready: local.ready, Metrics: local.telemetry.Scrape, Log: log,
	})
	if err != nil {
		return errors.Join(err, local.stop())
	}
	cli.OnHangup(stop, log, func() error {
		file, err := localConfig(c.Config, c.Model)
		if err != nil {
			return err
		}
		file.Hide(c.Data)
		cfg, err := work.Configure(file, c.Contract)
		if err != nil {
			return err
		}
		return coordinate.Reload(file, local.server, web, func() error {
			if err := local.worker.Reload(cfg); err != nil {
				return err
			}
			return local.coordinator.Reload(stop, file.Registry)
		})
	})
	local.startWorker()
	if g.JSON {
		_ = printJSON(map[string]string{"url": local.server.URL(), "console": web.URL()}) // the fleet is of use without it
	}
	var user string
	if file.Registry.Authenticated {
		user = " --user USER --password-file FILE --tenant TENANT"
	}
	progress("The fleet is up. In another terminal: fleet run --nats %s%s \"Hello\"", local.server.URL(), user)
	if console := web.URL(); console != "" {
		progress("The console is at %s", console)
	}
	select {
	case <-stop.Done():
	case <-local.working.ended:
	case <-local.coordinating.ended:
	}
	return errors.Join(local.stop(), web.Close())
}
