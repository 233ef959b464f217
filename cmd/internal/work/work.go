// Package work is the worker program, which fleet runs too.
package work

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/gateway"
	"github.com/flowfleet/flowfleet/orchestrator/config"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes/profile"
	"github.com/flowfleet/flowfleet/telemetry/export"
)

// Command is the worker's command line.
type Command struct {
	Config string `default:"fleet.yaml" env:"FLEET_CONFIG" help:"The config file, for its providers, tools and workspaces."`
	cli.Server
	Contract
	Capacity
	Pool string `default:"default" env:"FLEET_POOL" help:"The pool whose runs to take."`
	HTTP string `name:"http" env:"FLEET_HTTP" placeholder:"ADDR" help:"Where to serve /healthz, /readyz and /metrics."`
	cli.Logging
}

// Capacity is the flag that says how much a worker takes on.
type Capacity struct {
	Slots Slots `default:"256" env:"FLEET_SLOTS" help:"How many runs to work on at once."`
}

// Slots is a number of slots.
type Slots int

// Validate is called when the flag is parsed.
func (s Slots) Validate() error {
	if s < 1 {
		return fmt.Errorf("must be at least 1, not %d", s)
	}
	return nil
}

// Contract is the flag that names a policy.
type Contract struct {
	ModelContract *string `aliases:"policy,contract" env:"FLEET_MODEL_CONTRACT" placeholder:"FILE" help:"A policy that every model call must pass."`
}

// Policy reads the policy, or returns nil if none is named.
func (c Contract) Policy() (*contract.Policy, error) {
	if c.ModelContract == nil {
		return nil, nil
	}
	// An unset shell variable must not turn into no policy at all.
	if *c.ModelContract == "" {
		return nil, errors.New("--model-contract (or FLEET_MODEL_CONTRACT) is empty; it needs the path of a policy")
	}
	return contract.Load(*c.ModelContract)
}

// Run works until it is told to stop.
func (c *Command) Run() (err error) {
	file, err := config.Load(c.Config, os.LookupEnv)
	if err != nil {
		return err
	}
	cfg, err := c.configure(file)
	if err != nil {
		return err
	}
	if cfg.NATSOptions, err = c.Options("flowfleet worker"); err != nil {
		return err
	}
	stop, abort := cli.Interrupts()
	telemetry, err := export.Start(stop, "flowfleet-worker", c.Logger())
	if err != nil {
		return err
	}
	defer telemetry.Close()
	cfg.URL, cfg.Pool, cfg.Slots, cfg.Log = c.NATS, c.Pool, int(c.Slots), c.Logger()
	cfg.TracerProvider, cfg.MeterProvider = telemetry.Traces, telemetry.Metrics
	if err := file.CheckWhole(); err != nil { // no error, since another pool may serve that agent
		cfg.Log.Warn("this worker cannot run every agent in its config", "error", err)
	}
	w, err := worker.New(cfg)
	if err != nil {
		return err
	}
	if c.HTTP != "" {
		probes, startErr := gateway.Start(stop, c.HTTP, gateway.Config{Ready: w.Ready, Metrics: telemetry.Scrape})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, probes.Close()) }()
	}
	context.AfterFunc(stop, func() { cfg.Log.Info("stopping after the steps in hand; a second signal cuts them short") })
	context.AfterFunc(abort, w.Abort)
	cli.OnHangup(stop, cfg.Log, func() error { return c.reload(w) })
	return w.Run(stop)
}

func (c *Command) reload(w *worker.Worker) error {
	file, err := config.Load(c.Config, os.LookupEnv)
	if err != nil {
		return err
	}
	cfg, err := c.configure(file)
	if err != nil {
		return err
	}
	return w.Reload(cfg)
}

func (c *Command) configure(file *config.Config) (worker.Config, error) {
	file.Hide(c.Creds, c.PasswordFile, c.TLSKey)
	return Configure(file, c.Contract)
}

// Configure returns a worker's half of a config file, with its policy.
func Configure(file *config.Config, flag Contract) (cfg worker.Config, err error) {
	if cfg.Contract, err = flag.Policy(); err != nil {
		return cfg, err
	}
	if flag.ModelContract != nil {
		file.Hide(*flag.ModelContract)
	}
	providers, err := file.Providers()
	if err != nil {
		return cfg, err
	}
	if cfg.Providers, err = profile.Build(providers, os.Getenv); err != nil {
		return cfg, err
	}
	if err := file.CheckRuntimes(cfg.Providers); err != nil {
		return cfg, err
	}
	cfg.Workspaces = file.Workspaces()
	if cfg.Tools, err = file.Tools(); err != nil {
		return cfg, err
	}
	if cfg.StopHooks, err = file.StopHooks(); err != nil {
		return cfg, err
	}
	cfg.Sources, err = file.Sources()
	return cfg, err
}
