package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/examples/demo"
	"github.com/flowfleet/flowfleet/flow"
)

// roleVariable tells this binary to be one of the other two programs.
const roleVariable, roleCoordinator, roleWorker = "FLEET_DEMO_ROLE", "coordinator", "worker"

func role() string { return os.Getenv(roleVariable) }

// A stage is the demo's processes, its files and its scripted model.
type stage struct {
	dir       string
	model     *demo.Model
	provider  *httptest.Server
	nc        *nats.Conn
	processes []*process
}

type process struct {
	cmd    *exec.Cmd
	stderr bytes.Buffer
	exited chan struct{}
}

func newStage() (*stage, error) {
	dir, err := os.MkdirTemp("", "fleet-demo-")
	if err != nil {
		return nil, err
	}
	s := &stage{dir: dir, model: &demo.Model{}}
	s.provider = httptest.NewServer(s.model.Handler())
	return s, nil
}

// start returns once all the workers are up.
func (s *stage) start(ctx context.Context, workers int) (*client.Client, []flow.WorkerInfo, error) {
	addr, err := freeAddress(ctx)
	if err := errors.Join(err, os.CopyFS(s.dir, demo.Files)); err != nil {
		return nil, nil, err
	}
	err = s.spawn(ctx, roleCoordinator, "--listen", addr, "--http", "127.0.0.1:0")
	for range workers {
		err = errors.Join(err, s.spawn(ctx, roleWorker, "--nats", addr, "--model-contract", "policy.json"))
	}
	if err != nil {
		return nil, nil, err
	}
	if s.nc, err = client.Dial(addr, nats.RetryOnFailedConnect(true)); err != nil {
		return nil, nil, err
	}
	fleet, err := client.New(s.nc, client.Options{})
	for err == nil {
		if s.nc.IsConnected() {
			if up, _ := fleet.Workers(ctx); len(up) == workers { // an error means not yet
				return fleet, up, nil
			}
		}
		time.Sleep(20 * time.Millisecond)
		err = errors.Join(ctx.Err(), s.earlyExit())
	}
	return nil, nil, err
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (s *stage) spawn(ctx context.Context, role string, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	p := &process{cmd: exec.CommandContext(ctx, self, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stderr = s.dir, &p.stderr
	p.cmd.Env = []string{roleVariable + "=" + role, "DEMO_MODEL_URL=" + s.provider.URL + "/v1"}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	s.processes = append(s.processes, p)
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // each ends by being killed
	}()
	return nil
}

func (s *stage) earlyExit() error {
	for _, p := range s.processes {
		select {
		case <-p.exited:
			return fmt.Errorf("a process of the demo ended:\n%s", &p.stderr)
		default:
		}
	}
	return nil
}

// kill sends SIGKILL to one of the stage's own processes.
func (s *stage) kill(pid int) {
	for _, p := range s.processes {
		if p.cmd.Process.Pid == pid {
			_ = p.cmd.Process.Kill() // it fails only if the process has ended
			<-p.exited
		}
	}
}

func (s *stage) close() error {
	s.nc.Close()
	for _, p := range s.processes {
		s.kill(p.cmd.Process.Pid)
	}
	s.provider.Close()
	return os.RemoveAll(s.dir)
}
