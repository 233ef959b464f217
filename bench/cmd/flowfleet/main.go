// Command flowfleet drives the shipped coordinator and worker through the public subjects. Their
// settings are the defaults, synced writes included, apart from the number of slots. A contract is
// in force, and the tool is declared to have effects, so each step is durable before the next.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bench/agent"
	"github.com/flowfleet/flowfleet/bench/rig"
)

const config = `
providers:
  mock: {base_url: "http://%s/v1"}
agents:
  main: {model: "mock:mock", prompt: %q, tools: [note], max_iterations: 1000}
tools:
  note: {claim: global}
`

const policy = `{"allowedModels": [{"provider": "mock", "id": "mock"}], "allowedProviders": ["mock"],
"allowedAuthOrigins": ["mock"], "thinking": false, "maxOutputTokens": 4096}`

var bin = flag.String("bin", "../bin", "where the coordinator and the worker are")

func main() {
	rig.Main(func() rig.Peer { return rig.Peer{Server: serve, WorkerCommand: work, Connect: connect} })
}

func program(name string, args ...string) *exec.Cmd {
	return exec.Command(rig.Must(filepath.Abs(filepath.Join(*bin, name))), args...)
}

func serve() int {
	rig.Check(os.WriteFile(filepath.Join(rig.Dir, "fleet.yaml"), fmt.Appendf(nil, config, agent.ModelAddr, agent.System), 0o600))
	rig.Check(os.WriteFile(filepath.Join(rig.Dir, "policy.json"), []byte(policy), 0o600))
	return rig.Start("coordinator", program("coordinator"))
}

func work() *exec.Cmd {
	return program("worker", "--slots", "4096", "--model-contract", "policy.json")
}

func connect() rig.Run {
	var nc *nats.Conn
	rig.Retry(func() (err error) {
		nc, err = nats.Connect(nats.DefaultURL)
		return err
	})
	rig.Retry(func() error {
		_, err := nc.RequestWithContext(context.Background(), "fleet.api.default.workers", nil)
		return err
	})
	return func(ctx context.Context, prompt string) (string, error) {
		reply, err := nc.RequestWithContext(ctx, "fleet.api.default.run", rig.Must(json.Marshal(map[string]string{"input": prompt})))
		if err != nil {
			return "", err
		}
		var outcome struct {
			Status    string
			FinalText string `json:"final_text"`
		}
		if err := json.Unmarshal(reply.Data, &outcome); err != nil || outcome.Status != "completed" {
			return "", fmt.Errorf("not a completed run: %s", reply.Data)
		}
		return outcome.FinalText, nil
	}
}
