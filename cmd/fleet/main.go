// Command fleet runs agents, and looks after their runs.
package main

import (
	"github.com/alecthomas/kong"

	"github.com/flowfleet/flowfleet/cmd/internal/cli"
	"github.com/flowfleet/flowfleet/cmd/internal/coordinate"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
	"github.com/flowfleet/flowfleet/flow"
)

// globals are the flags that may come before or after any command.
type globals struct {
	cli.Server
	Tenant string `default:"default" env:"FLEET_TENANT" help:"The tenant to act for."`
	JSON   bool   `name:"json" env:"FLEET_JSON" help:"Print JSON."`
}

// ReportError gives a script the failure in the form of the API's refusals.
func (g *globals) ReportError(err error) {
	if g.JSON {
		_ = printJSON(flow.Refusal{Error: flow.AsError(err, "command_failed")}) // stderr has it too
	}
}

type commands struct {
	globals

	Demo        demoCmd        `cmd:"" help:"Take the tour. It needs no key, network or other program."`
	Init        initCmd        `cmd:"" help:"Write a starter fleet.yaml."`
	Check       checkCmd       `cmd:"" help:"Validate fleet.yaml, and probe its providers and tools."`
	Permissions permissionsCmd `cmd:"" help:"Print the users of fleet.yaml as config for a NATS of your own."`
	Dev         devCmd         `cmd:"" help:"Run NATS, a coordinator and a worker in one process."`

	Run        runCmd        `cmd:"" help:"Run an agent and stream its answer."`
	Submit     submitCmd     `cmd:"" help:"Start a run and print its id."`
	Watch      watchCmd      `cmd:"" help:"Follow a run from its start to its end."`
	Get        getCmd        `cmd:"" help:"Print a run's answer, or where it stands."`
	Ls         lsCmd         `cmd:"" help:"List runs, newest first."`
	Cancel     cancelCmd     `cmd:"" help:"Cancel a run."`
	Approve    approveCmd    `cmd:"" help:"Allow or deny a tool call that a run is waiting on."`
	Batch      batchCmd      `cmd:"" help:"Run a file of requests. It is safe to run again."`
	Files      filesCmd      `cmd:"" help:"List or fetch the files of a run's workspace."`
	Transcript transcriptCmd `cmd:"" help:"Print a session's conversation."`
	Audit      auditCmd      `cmd:"" help:"Print a run's model calls, and check them against a policy."`
	Usage      usageCmd      `cmd:"" help:"Show spend by tenant, agent and model."`
	Delete     deleteCmd     `cmd:"" help:"Erase a session and its runs."`
	Workers    workersCmd    `cmd:"" help:"List the workers that are up."`
}

func main() {
	// The demo starts this binary again as the other two programs, so that it needs nothing beside it.
	switch role() {
	case roleCoordinator:
		cli.Main("coordinator", "", &coordinate.Command{})
	case roleWorker:
		cli.Main("worker", "", &work.Command{})
	default:
		var grammar commands
		cli.Main("fleet", "Run agents on a fleet of workers.", &grammar,
			kong.Bind(&grammar.globals), kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	}
}
