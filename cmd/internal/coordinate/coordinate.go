// Package coordinate is the coordinator program, which fleet runs too.
package coordinate

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/alecthomas/kong"
	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/embedded"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/orchestrator/config"
	"github.com/flowfleet/flowfleet/orchestrator/coordinator"
	"github.com/flowfleet/flowfleet/telemetry/export"
)

const (
	defaultListen = "127.0.0.1:4222"
	defaultData   = ".fleet"
)

// Command is the coordinator's command line.
type Command struct {
	Config string `default:"fleet.yaml" env:"FLEET_CONFIG" help:"The config file, for its agents, flows, routing, tenants and users."`
	Addresses
	cli.Server
	Replicas int `env:"FLEET_REPLICAS" placeholder:"N" help:"With --nats, how many servers hold the store (default: what it has, or 1)."`
	cli.Logging
}

// Addresses are the flags that say where a coordinator listens and stores. Their defaults are
// applied late, because whether each was given matters.
type Addresses struct {
	Listen string `env:"FLEET_LISTEN" placeholder:"ADDR" help:"Where the embedded NATS listens (default: 127.0.0.1:4222)."`
	Data   string `env:"FLEET_DATA" placeholder:"DIR" help:"Where the embedded NATS stores (default: .fleet)."`
	HTTP   string `name:"http" env:"FLEET_HTTP" placeholder:"ADDR" help:"Where to serve the gateway, the console, the probes and /metrics (default: 127.0.0.1:8420)."`
}

// Run serves until it is told to stop.
func (c *Command) Run(parsed *kong.Context) (err error) {
	outside, err := c.usesOutsideNATS(parsed)
	if err != nil {
		return err
	}
	file, err := config.Load(c.Config, os.LookupEnv)
	if err != nil {
		return err
	}
	if err := cmp.Or(file.CheckAgents(), c.CheckHTTP(file)); err != nil {
		return err
	}
	stop, _ := cli.Interrupts()
	log := c.Logger()
	telemetry, err := export.Start(stop, "flowfleet-coordinator", log)
	if err != nil {
		return err
	}
	defer telemetry.Close()

	cfg := coordinator.Config{Registry: file.Registry, Log: log, TracerProvider: telemetry.Traces, MeterProvider: telemetry.Metrics}
	var server *embedded.Server
	if outside {
		cfg.URL, cfg.Replicas = c.NATS, c.Replicas
		if cfg.NATSOptions, err = c.Options("flowfleet coordinator"); err != nil {
			return err
		}
	} else {
		if server, err = c.startEmbedded(file, log); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, server.Close()) }()
		cfg.Embedded, cfg.NATSOptions = true, []nats.Option{server.InProcess()}
	}
	co, err := coordinator.New(cfg)
	if err != nil {
		return err
	}
	if !outside {
		co.WatchDisk(cmp.Or(c.Data, defaultData))
	}
	web, err := c.StartHTTP(stop, HTTPConfig{File: file, URL: cfg.URL, NATSOptions: cfg.NATSOptions, Ready: co.Ready, Metrics: telemetry.Scrape, Log: log})
	if err != nil {
		return err
	}
	cli.OnHangup(stop, log, func() error {
		file, err := config.Load(c.Config, os.LookupEnv)
		if err != nil {
			return err
		}
		return Reload(file, server, web, func() error { return co.Reload(stop, file.Registry) })
	})
	return errors.Join(co.Run(stop), web.Close())
}

// usesOutsideNATS lets --listen or --data beat a NATS_URL that was exported for the clients.
func (c *Command) usesOutsideNATS(parsed *kong.Context) (bool, error) {
	outside := c.NATS != "" && (cli.Given(parsed, "nats") || c.Listen == "" && c.Data == "")
	switch {
	case outside && (cli.Given(parsed, "listen") || cli.Given(parsed, "data")):
		return false, errors.New("--listen and --data are for the embedded NATS, and cannot go with --nats")
	case !outside && cli.GivenCredential(parsed) != "":
		return false, fmt.Errorf("%s is for a NATS of your own, named by --nats; the embedded one is set up by auth in the config file", cli.GivenCredential(parsed))
	case c.Replicas < 0 || c.Replicas > 5:
		return false, fmt.Errorf("--replicas must be from 1 to 5, not %d", c.Replicas)
	case !outside && c.Replicas > 1:
		return false, errors.New("the embedded NATS is one server; --replicas needs a cluster, named by --nats")
	}
	return outside, nil
}

// Embedded returns the config of the embedded server.
func (a Addresses) Embedded(file *config.Config, log *slog.Logger) (embedded.Config, error) {
	access, err := accessOf(file)
	return embedded.Config{Listen: cmp.Or(a.Listen, defaultListen), Dir: cmp.Or(a.Data, defaultData), Access: access, Log: log}, err
}

func (a Addresses) startEmbedded(file *config.Config, log *slog.Logger) (*embedded.Server, error) {
	if err := file.CheckDataDir(cmp.Or(a.Data, defaultData)); err != nil {
		return nil, err
	}
	cfg, err := a.Embedded(file, log)
	if err != nil {
		return nil, err
	}
	return embedded.Start(cfg)
}

func accessOf(file *config.Config) (access embedded.Access, err error) {
	if access.Credentials, err = file.Credentials(); err == nil {
		access.TLS, err = file.TLS()
	}
	shell := file.ShellPolicy()
	access.PrivateMemory = shell == nil || !shell.Reaches(embedded.StagingArea)
	return access, err
}

// Reload puts a new config in force, or leaves the old one whole. It checks what the servers are to
// be given, calls reloadFleet, and only then changes them. With an outside NATS, server is nil.
func Reload(file *config.Config, server *embedded.Server, web *HTTPServer, reloadFleet func() error) error {
	if err := file.CheckAgents(); err != nil {
		return err
	}
	applyNATS := func() error { return nil }
	if server != nil {
		access, err := accessOf(file)
		if err != nil {
			return err
		}
		if applyNATS, err = server.Reload(access); err != nil {
			return err
		}
	}
	applyHTTP, err := web.Reload(file)
	if err != nil {
		return err
	}
	if err := reloadFleet(); err != nil {
		return err
	}
	applyHTTP()
	return applyNATS()
}
