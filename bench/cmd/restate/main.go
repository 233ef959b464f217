// Command restate runs the agent as a Restate service, one restate.Run per step.
// Variants (-peer):
//
//	restate     default server settings (24 partitions)
//	restate-1p  one partition, which batches best on a small machine
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"

	"github.com/flowfleet/flowfleet/bench/agent"
	"github.com/flowfleet/flowfleet/bench/rig"
)

const admin, ingress, endpoint = "http://127.0.0.1:9070", "http://127.0.0.1:8080", "127.0.0.1:9080"

type Agent struct{}

func (Agent) Run(ctx restate.Context, prompt string) (string, error) {
	return agent.Loop(prompt,
		func(m []agent.Message) (agent.Reply, error) {
			return restate.Run(ctx, func(ctx restate.RunContext) (agent.Reply, error) { return agent.Model(ctx, m) })
		},
		func(args string) (string, error) {
			return restate.Run(ctx, func(ctx restate.RunContext) (string, error) { return agent.Echo(ctx, args) })
		})
}

func main() {
	rig.Main(func() rig.Peer { return rig.Peer{Server: serve, Worker: work, Connect: connect} })
}

func serve() int {
	cmd := exec.Command("restate-server", "--no-logo", "--listen-mode=tcp", "--bind-ip=127.0.0.1", "--advertised-host=127.0.0.1")
	cmd.Env = append(os.Environ(), "RESTATE_DISABLE_TELEMETRY=true", "DO_NOT_TRACK=1", "RESTATE_LOG_FILTER=warn")
	if *rig.Name == "restate-1p" {
		cmd.Env = append(cmd.Env, "RESTATE_DEFAULT_NUM_PARTITIONS=1")
	}
	return rig.Start("restate", cmd)
}

func work() {
	quiet := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})
	rig.Check(server.NewRestate().WithLogger(quiet, true).Bind(restate.Reflect(Agent{})).Start(context.Background(), endpoint))
}

func connect() rig.Run {
	rig.Retry(func() error {
		return post(admin+"/deployments", map[string]string{"uri": "http://" + endpoint}, new(any))
	})
	return func(_ context.Context, prompt string) (out string, err error) {
		err = post(ingress+"/Agent/Run", prompt, &out)
		return out, err
	}
}

func post(url string, in, out any) error {
	resp, err := agent.HTTP.Post(url, "application/json", bytes.NewReader(rig.Must(json.Marshal(in))))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if resp.StatusCode > 299 {
		return fmt.Errorf("%s: %s %s", url, resp.Status, body)
	}
	return json.Unmarshal(body, out)
}
