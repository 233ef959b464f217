// Command dbos runs the agent as a DBOS workflow on a stock PostgreSQL, one RunAsStep per step. A
// client enqueues each run, and the worker polls the queue every 10 ms rather than every second.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/flowfleet/flowfleet/bench/agent"
	"github.com/flowfleet/flowfleet/bench/rig"
)

const (
	app, queue = "bench", "agents"
	port       = "15432"
	url        = "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable&pool_max_conns=20" // the default of DBOS
)

func main() {
	rig.Main(func() rig.Peer { return rig.Peer{Server: serve, Worker: work, Connect: connect} })
}

func workflow(ctx dbos.Context, prompt string) (string, error) {
	return agent.Loop(prompt,
		func(m []agent.Message) (agent.Reply, error) {
			return dbos.RunAsStep(ctx, func(ctx context.Context) (agent.Reply, error) { return agent.Model(ctx, m) }, dbos.WithStepName("model"))
		},
		func(args string) (string, error) {
			return dbos.RunAsStep(ctx, func(ctx context.Context) (string, error) { return agent.Echo(ctx, args) }, dbos.WithStepName("echo"))
		})
}

func serve() int {
	attr := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Getuid() == 0 { // PostgreSQL refuses root, so show it another user id
		attr.Cloneflags, attr.UidMappings = syscall.CLONE_NEWUSER, []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
	}
	data := filepath.Join(rig.Dir, "pg")
	initdb := exec.Command("initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
	postgres := exec.Command("postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-N", "200")
	initdb.SysProcAttr, postgres.SysProcAttr, initdb.Stderr = attr, attr, os.Stderr
	rig.Check(initdb.Run())
	pid := rig.Start("postgres", postgres)
	rig.Retry(func() error { return exec.Command("pg_isready", "-h", "127.0.0.1", "-p", port).Run() })
	return pid
}

func work() {
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	ctx := rig.Must(dbos.NewContext(context.Background(), dbos.Config{AppName: app, DatabaseURL: url, Logger: quiet}))
	dbos.RegisterWorkflow(ctx, workflow, dbos.WithWorkflowName("agent"))
	rig.Must(dbos.RegisterQueue(ctx, queue, dbos.WithQueueBasePollingInterval(10*time.Millisecond)))
	rig.Check(dbos.Launch(ctx))
}

func connect() rig.Run {
	var client dbos.Client
	rig.Retry(func() (err error) { // until the worker has migrated the schema
		client, err = dbos.NewClient(context.Background(), dbos.ClientConfig{AppName: app, DatabaseURL: url, Logger: slog.New(slog.DiscardHandler)})
		return err
	})
	return func(_ context.Context, prompt string) (string, error) {
		// Results are polled for: fast for a lone run, slowly where the polls would be the load.
		poll := 200 * time.Millisecond
		if rig.Lone {
			poll = 2 * time.Millisecond
		} else if *rig.Scenario == "park" {
			poll = time.Second
		}
		return rig.Must(dbos.Enqueue[string](client, queue, "agent", prompt)).GetResult(dbos.WithHandlePollingInterval(poll))
	}
}
