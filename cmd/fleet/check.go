package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/orchestrator/config"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
)

type checkCmd struct {
	Config string `default:"fleet.yaml" env:"FLEET_CONFIG" help:"The config file."`
	work.Contract
	Offline bool `xor:"depth" help:"Do not probe the providers or the MCP servers."`
	Call    bool `xor:"depth" aliases:"probe" help:"Also make one small call to each model, which may cost money."`
}

// A checkup is the checks of one config, and their report.
type checkup struct {
	OK     bool          `json:"ok"`
	Checks []checkResult `json:"checks"`

	file   *config.Config
	worker worker.Config
}

type checkResult struct {
	Name    string `json:"name"`
	Problem string `json:"problem,omitempty"`
}

func (c *checkCmd) Run(g *globals) error {
	up := &checkup{OK: true}
	err := up.load(c.Config, c.Contract)
	if err != nil && !g.JSON {
		return err
	}
	if up.add("config "+c.Config, err) {
		up.checkContracts()
		up.checkFiles()
		if policy := up.file.ShellPolicy(); policy != nil {
			up.add("sandbox of the tool shell", policy.Check())
		}
		up.checkMCP(c.Offline)
		if !c.Offline {
			up.checkProviders(c.Call)
		}
	}

	if g.JSON {
		err = printJSON(up)
	} else {
		for _, check := range up.Checks {
			fmt.Println(cli.Printable(check.Name + ": " + cmp.Or(check.Problem, "ok")))
		}
	}
	if !up.OK {
		return cli.ExitCode(1)
	}
	return err
}

func (up *checkup) add(name string, err error) (passed bool) {
	result := checkResult{Name: name}
	if err != nil {
		result.Problem, up.OK = err.Error(), false
	}
	up.Checks = append(up.Checks, result)
	return err == nil
}

func (up *checkup) load(path string, policy work.Contract) (err error) {
	if up.file, err = config.Load(path, os.LookupEnv); err != nil {
		return err
	}
	up.worker, err = work.Configure(up.file, policy)
	return cmp.Or(up.file.CheckAgents(), up.file.CheckWhole(), err)
}

// allows returns why the gate would deny a call under the worker's policy and the others given.
func (up *checkup) allows(model runtimes.ModelRef, req runtimes.Request, others ...*contract.Policy) (err error) {
	g := gate.New(up.worker.Providers, nil)
	for _, policy := range append(others, up.worker.Contract) {
		if policy != nil && err == nil {
			g, err = g.With(*policy)
		}
	}
	if err != nil {
		return err
	}
	return g.Allows(model, req)
}

// checkContracts finds an agent whose every run would be denied. A forbidden fallback is no fault,
// and neither is a tenant that may use only some agents.
func (up *checkup) checkContracts() {
	for _, id := range slices.Sorted(maps.Keys(up.file.Registry.Agents)) {
		if agent := up.file.Registry.Agents[id]; agent.Contract != nil || up.worker.Contract != nil {
			req := runtimes.Request{MaxOutputTokens: agent.MaxOutputTokens, ThinkLevel: string(agent.ThinkLevel)}
			up.add("contracts of agent "+id, up.allows(agent.Model, req, agent.Contract))
		}
	}
}

// checkFiles looks for the programs and directories that the config names. It runs nothing.
func (up *checkup) checkFiles() {
	commands, _ := up.file.Commands() // load has met any error
	for _, command := range commands {
		up.add("tool "+command.Name, tools.CheckProgram(command))
	}
	workspaces := up.worker.Workspaces
	for _, tenant := range slices.Sorted(maps.Keys(workspaces)) {
		for _, name := range slices.Sorted(maps.Keys(workspaces[tenant])) {
			_, err := os.ReadDir(workspaces[tenant][name])
			up.add("workspace "+name+" of tenant "+tenant, err)
		}
	}
}
