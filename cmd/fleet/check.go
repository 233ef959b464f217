package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/orchestrator/config"
	"github.com/flowfleet/flowfleet/runtimes/profile"
)

const probeTimeout = 10 * time.Second

type checkCmd struct {
	Config string `default:"fleet.yaml" env:"FLEET_CONFIG" help:"The config file."`
	work.Contract
	Offline bool `help:"Do not probe the providers."`
}

type checkReport struct {
	OK     bool          `json:"ok"`
	Checks []checkResult `json:"checks"`
}

type checkResult struct {
	Name    string `json:"name"`
	Problem string `json:"problem,omitempty"`
}

func (r *checkReport) add(name string, err error) {
	result := checkResult{Name: name}
	if err != nil {
		result.Problem, r.OK = err.Error(), false
	}
	r.Checks = append(r.Checks, result)
}

func (c *checkCmd) Run(g *globals) error {
	report := &checkReport{OK: true}
	file, err := c.validate()
	if err != nil && !g.JSON {
		return err
	}
	if report.add("config "+c.Config, err); err == nil {
		if err := c.probe(file, report); err != nil {
			return err
		}
	}

	if g.JSON {
		err = printJSON(report)
	} else {
		for _, check := range report.Checks {
			fmt.Println(cli.Printable(check.Name + ": " + cmp.Or(check.Problem, "ok")))
		}
	}
	if !report.OK {
		return cli.ExitCode(1)
	}
	return err
}

func (c *checkCmd) validate() (*config.Config, error) {
	file, err := config.Load(c.Config, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	_, err = work.Configure(file, c.Contract)
	return file, cmp.Or(file.CheckAgents(), file.CheckWhole(), err)
}

// probe looks at all that the config points to. It calls no model and runs no tool.
func (c *checkCmd) probe(file *config.Config, report *checkReport) error {
	commands, err := file.Commands()
	if err != nil {
		return err
	}
	for _, command := range commands {
		report.add("tool "+command.Name, tools.CheckProgram(command))
	}
	workspaces := file.Workspaces()
	for _, tenant := range slices.Sorted(maps.Keys(workspaces)) {
		for _, name := range slices.Sorted(maps.Keys(workspaces[tenant])) {
			_, err := os.ReadDir(workspaces[tenant][name])
			report.add("workspace "+name+" of tenant "+tenant, err)
		}
	}
	if c.Offline {
		return nil
	}

	providers, err := file.Providers()
	if err != nil {
		return err
	}
	models := map[string][]string{}
	for name := range providers {
		models[name] = nil
	}
	for _, agent := range file.Registry.Agents {
		used := agent.Choices()
		if agent.VisionModel != nil {
			used = append(used, *agent.VisionModel)
		}
		for _, model := range used {
			models[model.Provider] = append(models[model.Provider], model.Model)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(models)) {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		report.add("provider "+name, profile.Probe(ctx, name, providers[name], os.Getenv, slices.Compact(slices.Sorted(slices.Values(models[name])))))
		cancel()
	}
	return nil
}
