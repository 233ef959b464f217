package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/alecthomas/kong"

	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/coordinate"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
	"github.com/flowfleet/flowfleet/gateway"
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
	if cli.Given(parsed, "nats") || cli.Given(parsed, "creds") || cli.Given(parsed, "tenant") {
		return errors.New("dev starts a NATS of its own, for every tenant, and takes no --nats, --creds or --tenant")
	}
	if c.Model == "" {
		c.Config = cmp.Or(c.Config, "fleet.yaml")
	}
	file, err := localConfig(c.Config, c.Model)
	if errors.Is(err, os.ErrNotExist) && c.Config == "fleet.yaml" {
		return errors.Join(err, errors.New("write one with `fleet init`, or give --model"))
	}
	if err := cmp.Or(err, c.CheckHTTP()); err != nil {
		return err
	}
	cfg, err := work.Configure(file, c.Contract)
	if err != nil {
		return err
	}
	cfg.Slots = int(c.Slots)

	stop, abort := cli.Interrupts()
	log := c.Logger()
	local, err := startLocal(context.Background(), file.Registry, cfg, c.Embedded(log))
	if err != nil {
		return err
	}
	context.AfterFunc(abort, local.worker.Abort)
	closeHTTP, err := c.StartHTTP(stop, log, gateway.Config{Ready: local.ready, Metrics: local.telemetry.Scrape})
	if err != nil {
		return errors.Join(err, local.stop())
	}
	local.startWorker()
	if g.JSON {
		_ = printJSON(map[string]string{"url": local.server.URL()}) // the fleet is of use without it
	}
	progress("The fleet is up. In another terminal: fleet run --nats %s \"Hello\"", local.server.URL())
	select {
	case <-stop.Done():
	case <-local.working.ended:
	case <-local.coordinating.ended:
	}
	return errors.Join(local.stop(), closeHTTP())
}
