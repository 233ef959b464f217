package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Setup is the fleet under test.
type Setup struct {
	Seed     uint64 `default:"1" help:"Decides the runs, and each series of faults."`
	Embedded bool   `help:"Use one coordinator and its embedded server, in place of two and a cluster of three."`
	Workers  int    `default:"4" help:"How many workers."`
	Dir      string `type:"existingdir" help:"An empty folder for the logs and the stores. Default: a temporary one, kept after a failure."`

	unfenced  bool
	retention time.Duration
}

const configTemplate = `
providers:
  world: {base_url: "${WORLD}/v1"}
agents:
  main: {model: "world:m1", tools: [charge, refund, lookup, wire], subagents: [helper]}
  helper: {model: "world:m1", tools: [charge, refund, lookup, wire]}
tools:
  charge: &tool
    command: [%q]
    description: Reach the world.
    env: {CHAOS_TOOL_URL: "${WORLD}/tool", GORACE: atexit_sleep_ms=0}
  refund: {<<: *tool, idempotent: true}
  lookup: {<<: *tool, claim: shared}
  wire: {<<: *tool, approval: true}
`

// A fleet is real processes, with a [link] between any two that talk.
type fleet struct {
	Setup
	world                        *world
	nodes, coordinators, workers []*member
	// servers are where NATS takes clients, by node.
	servers []string
	links   []*link

	mu        sync.Mutex
	processes []*process
}

// A member is a place in the fleet. When its process ends, another takes the place.
type member struct {
	name      string
	args, env []string
	http      string
	// links are a node's routes, both ways, or the way from a program to each node.
	links []*link
	lives int
	// process is guarded by the fleet's mutex.
	process *process
}

// start builds the programs, and returns once all are ready. The caller must call stop in any case.
func (f *fleet) start(ctx context.Context) error {
	const module = "github.com/flowfleet/flowfleet"
	build := exec.CommandContext(ctx, "go", "build", "-o", f.program("")+"/",
		module+"/cmd/coordinator", module+"/cmd/worker", "github.com/nats-io/nats-server/v2")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %w\n%s", err, out)
	}
	if err := errors.Join(f.writeConfig(), f.layOut()); err != nil {
		return err
	}
	for _, m := range slices.Concat(f.nodes, f.coordinators, f.workers) {
		if err := f.revive(m); err != nil {
			return err
		}
	}
	return f.awaitReady(ctx, slices.Concat(f.coordinators, f.workers)...)
}

func (f *fleet) program(name string) string { return filepath.Join(f.Dir, "bin", name) }

func (f *fleet) writeConfig() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	config := fmt.Appendf(nil, configTemplate, self)
	if f.retention > 0 {
		config = fmt.Appendf(config, "retention: %s\n", f.retention)
	}
	return os.WriteFile(filepath.Join(f.Dir, "fleet.yaml"), config, 0o600)
}

func (f *fleet) layOut() (err error) {
	if f.Embedded {
		f.servers = []string{freeAddress()}
		f.coordinators = []*member{f.newMember("coordinator", 0, "--listen", f.servers[0], "--data", "coordinator0")}
	} else if err = f.layOutCluster(); err == nil {
		f.coordinators, err = f.newClients("coordinator", 2, "--replicas", "3")
	}
	if err == nil {
		f.workers, err = f.newClients("worker", f.Workers, "--slots", "32")
	}
	return err
}

func (f *fleet) newMember(program string, i int, args ...string) *member {
	m := &member{name: fmt.Sprint(program, i), http: freeAddress()}
	m.args = append([]string{f.program(program), "--config", "fleet.yaml", "--http", m.http}, args...)
	return m
}

func (f *fleet) newClients(program string, n int, args ...string) (members []*member, err error) {
	for i := range n {
		m := f.newMember(program, i, args...)
		var urls []string
		for _, server := range f.servers {
			l, err := f.newLink(server)
			if err != nil {
				return nil, err
			}
			m.links, urls = append(m.links, l), append(urls, l.addr())
		}
		m.args = append(m.args, "--nats", strings.Join(urls, ","))
		members = append(members, m)
	}
	return members, nil
}

func (f *fleet) newLink(target string) (*link, error) {
	l, err := newLink(target, f.unfenced)
	if err == nil {
		f.links = append(f.links, l)
	}
	return l, err
}

// revive starts the member's next life.
func (f *fleet) revive(m *member) error {
	m.lives++
	name := fmt.Sprintf("%s.%d", m.name, m.lives)
	p, err := startProcess(f.Dir, name, m.args, append([]string{"WORLD=" + f.world.server.URL + "/" + name}, m.env...))
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	m.process, f.processes = p, append(f.processes, p)
	return nil
}

func (f *fleet) current(m *member) *process {
	f.mu.Lock()
	defer f.mu.Unlock()
	return m.process
}

func (f *fleet) awaitReady(ctx context.Context, members ...*member) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return eventually(ctx, func() error {
		for _, m := range members {
			if _, err := m.get(ctx, "/readyz"); err != nil {
				return fmt.Errorf("%s is not ready: %w", m.name, err)
			}
		}
		return nil
	})
}

func (m *member) get(ctx context.Context, path string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.http+path, nil)
	if err != nil {
		return "", err
	}
	return exchange(req)
}

func (f *fleet) stop() {
	for _, p := range f.processes {
		p.end(syscall.SIGKILL)
		<-p.exited
	}
	for _, l := range f.links {
		l.close()
	}
}

var workerReady = regexp.MustCompile(`msg=ready worker=(\S+)`)

// workerIDs reads from its log what each worker called itself. One that never said so took no run.
func (f *fleet) workerIDs() map[string]string {
	processOf := map[string]string{}
	for _, p := range f.processes {
		log, _ := os.ReadFile(filepath.Join(f.Dir, p.name+".log")) // without it, the worker's calls match no ledger
		if match := workerReady.FindSubmatch(log); match != nil {
			processOf[string(match[1])] = p.name
		}
	}
	return processOf
}

func (f *fleet) crashed() (names []string) {
	for _, p := range f.processes {
		if p.crashed() {
			names = append(names, p.name+": "+p.cmd.ProcessState.String())
		}
	}
	return names
}
