package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

const configTemplate = `
providers:
  world: {base_url: "%[1]s/v1"}
agents:
  main: {model: "world:m1", tools: [note, charge, refund, lookup]}
tools:
  charge: &tool
    command: [%[2]q]
    description: Reach the world.
    env: {TOOL_URL: "%[1]s/tool", GORACE: atexit_sleep_ms=0}
  refund: {<<: *tool, idempotent: true}
  lookup: {<<: *tool, claim: shared}
`

// A fleet is a coordinator, its NATS and its workers, in a world of its own.
type fleet struct {
	*client.Client
	t     testing.TB
	ctx   context.Context
	dir   string
	url   string
	env   []string
	nc    *nats.Conn
	world *world

	nodes       []*process
	coordinator *process
	http        string
	workers     []*process
}

// onEachTopology runs a test with the embedded server and with a cluster of three, and then checks
// what must hold of every run.
func onEachTopology(t *testing.T, test func(*testing.T, *fleet)) {
	t.Helper()
	t.Parallel()
	for name, nodes := range map[string]int{"embedded": 0, "cluster": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, nodes)
			test(t, f)
			f.checkOutcomes()
		})
	}
}

func newFleet(t testing.TB, nodes int, env ...string) *fleet {
	t.Helper()
	f := &fleet{t: t, ctx: testContext(t), dir: t.TempDir(), env: env, world: newWorld(t), http: freeAddress()}
	self, err := os.Executable()
	check.OK(t, err)
	writeFile(t, f.dir, "fleet.yaml", fmt.Sprintf(configTemplate, f.world.url, self))

	args := []string{"coordinator", "--config", "fleet.yaml", "--http", f.http}
	if nodes == 0 {
		f.url = freeAddress()
		args = append(args, "--listen", f.url)
	} else {
		f.startCluster(nodes)
		args = append(args, "--nats", f.url, "--replicas", fmt.Sprint(nodes))
	}
	f.coordinator = f.start(args...)
	f.coordinator.awaitReady(f.http)

	f.nc, err = client.Dial(f.url)
	check.OK(t, err)
	t.Cleanup(f.nc.Close)
	f.Client, err = client.New(f.nc, client.Options{})
	check.OK(t, err)
	return f
}

func (f *fleet) start(args ...string) *process {
	return start(f.t, command{dir: f.dir, env: f.env, args: args})
}

func (f *fleet) startCluster(nodes int) {
	conf, err := filepath.Abs("../deploy/nats-node.conf")
	check.OK(f.t, err)
	var clients, peers, routes []string
	for range nodes {
		peer := freeAddress()
		clients, peers, routes = append(clients, freeAddress()), append(peers, peer), append(routes, `"nats://`+peer+`"`)
	}
	for i := range nodes {
		f.nodes = append(f.nodes, start(f.t, command{dir: f.dir, args: []string{"nats-server", "-c", conf}, env: []string{
			fmt.Sprint("NODE_NAME=n", i), fmt.Sprintf("NODE_LISTEN=%q", clients[i]), fmt.Sprintf("NODE_CLUSTER=%q", peers[i]),
			"NODE_ROUTES=[" + strings.Join(routes, ", ") + "]",
		}}))
	}
	f.url = strings.Join(clients, ",")
}

func (f *fleet) restartCoordinator() {
	f.coordinator = f.coordinator.again()
	f.coordinator.awaitReady(f.http)
}

// addWorker returns once the coordinator knows the worker.
func (f *fleet) addWorker(flags ...string) *process {
	p := f.start(append([]string{"worker", "--config", "fleet.yaml", "--nats", f.url}, flags...)...)
	f.workers = append(f.workers, p)
	f.awaitWorker(p)
	return p
}

func (f *fleet) awaitWorker(p *process) {
	eventually(f.t, "a worker to be listed", func() bool {
		p.checkAlive()
		workers, _ := f.Workers(f.ctx)
		return slices.ContainsFunc(workers, func(w flow.WorkerInfo) bool { return w.PID == p.cmd.Process.Pid })
	})
}

// submit starts a run whose id is the first word of its prompt.
func (f *fleet) submit(prompt, session string) *client.FlowHandle {
	f.t.Helper()
	handle, err := f.Submit(f.ctx, request(prompt, session))
	check.OK(f.t, err)
	return handle
}

func request(prompt, session string) flow.Request {
	return flow.Request{RunID: strings.Fields(prompt)[0], Input: flow.Prompt(prompt), Session: session}
}

func (f *fleet) await(handle *client.FlowHandle, want flow.Status) *flow.Outcome {
	f.t.Helper()
	outcome, err := handle.Wait(f.ctx)
	check.OK(f.t, err)
	if outcome.Status != want {
		f.t.Fatalf("run %s is %s (%v), want %s", outcome.RunID, outcome.Status, outcome.Error, want)
	}
	return outcome
}

// awaitEvent follows a run until an event of the given type.
func (f *fleet) awaitEvent(handle *client.FlowHandle, want flow.EventType) {
	f.t.Helper()
	for event, err := range handle.Events(f.ctx) {
		if check.OK(f.t, err); event.Type == want {
			return
		}
	}
	f.t.Fatalf("run %s ended with no %s event", handle.RunID, want)
}

// callOutcomes returns how each of a finished run's model calls ended.
func (f *fleet) callOutcomes(handle *client.FlowHandle) (outcomes []flow.CallOutcome) {
	f.t.Helper()
	for event, err := range handle.Events(f.ctx) {
		if check.OK(f.t, err); event.Type == flow.EventProviderRequestEnd {
			outcomes = append(outcomes, event.Outcome.Call)
		}
	}
	return outcomes
}

// checkOutcomes checks that the feed holds exactly one outcome for each run that was accepted.
func (f *fleet) checkOutcomes() {
	f.t.Helper()
	var accepted, ended []string
	for query, more := (flow.ListQuery{Limit: flow.MaxListLimit}), true; more; {
		page, err := f.List(f.ctx, query)
		check.OK(f.t, err)
		for _, run := range page.Runs {
			accepted = append(accepted, run.RunID)
		}
		query.After, more = page.Next, page.More
	}
	for after, more := uint64(0), true; more; {
		page, err := f.Outcomes(f.ctx, after)
		check.OK(f.t, err)
		for _, outcome := range page.Outcomes {
			ended = append(ended, outcome.RunID)
		}
		after, more = page.Next, len(page.Outcomes) > 0
	}
	slices.Sort(accepted)
	slices.Sort(ended)
	check.Equal(f.t, "the runs with an outcome", ended, accepted)
}
