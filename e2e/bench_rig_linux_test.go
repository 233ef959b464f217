package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
)

// A setup says how a rig differs from one worker on the embedded server, with default settings.
type setup struct {
	nodes, workers int
	// provider and agent are more fields of each, and config is more sections. All are YAML.
	provider, agent, config string
	env, workerFlags        []string
	// coordinator is a program in binDir.
	coordinator string
	// watched means that someone subscribes to all events.
	watched bool
}

const rigConfig = `
providers:
  mock: {base_url: "%s/v1", models: {m1: {price: {input: 1, output: 4}}}, %s}
agents:
  main: {model: "mock:m1", max_iterations: 10000, %s}
  helper: {model: "mock:m1"}
%s
`

// A rig is a fleet whose cost is measured. Its model keeps no record, unlike a world.
type rig struct {
	*fleet
	model *model
}

func newRig(b *testing.B, s setup) *rig {
	b.Helper()
	r := &rig{fleet: &fleet{t: b, ctx: b.Context(), dir: b.TempDir(), env: s.env, http: freeAddress()}, model: &model{flow: make(chan struct{})}}
	provider := serveHTTP(b, scripted.Handler(r.model.reply))
	writeFile(b, r.dir, "fleet.yaml", fmt.Sprintf(rigConfig, provider, s.provider, s.agent, s.config))

	args := []string{cmp.Or(s.coordinator, "coordinator"), "--http", r.http}
	if s.nodes == 0 {
		r.url = freeAddress()
		args = append(args, "--listen", r.url)
	} else {
		r.startCluster(s.nodes)
		args = append(args, "--nats", r.url, "--replicas", fmt.Sprint(s.nodes))
	}
	r.coordinator = r.start(args...)
	r.coordinator.awaitReady(r.http)

	var err error
	r.nc, err = client.Dial(r.url)
	check.OK(b, err)
	b.Cleanup(r.nc.Close)
	r.Client, err = client.New(r.nc, client.Options{})
	check.OK(b, err)
	for range max(s.workers, 1) {
		r.addWorker(s.workerFlags...)
	}
	return r
}

func serveHTTP(b *testing.B, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	b.Cleanup(server.Close)
	return server.URL
}

// do returns an operation that runs a request, and fails unless the run and all its tools succeed.
func (r *rig) do(req flow.Request) func() error {
	return func() error { return completed(r.Run(r.ctx, req)) }
}

func completed(outcome *flow.Outcome, err error) error {
	if err != nil {
		return err
	}
	if outcome.Status != flow.StatusCompleted {
		return fmt.Errorf("the run is %s: %+v, %w", outcome.Status, outcome.TerminateReason, outcome.Error)
	}
	for _, call := range outcome.ToolTimeline {
		if !call.Success {
			return fmt.Errorf("the tool %s failed: %s", call.Name, call.Error)
		}
	}
	return nil
}

// lone reports the time and CPU of op, done one at a time after a first that is not counted.
func (r *rig) lone(b *testing.B, op func() error) {
	b.Helper()
	check.OK(b, op())
	report := r.meter(b)
	for b.Loop() {
		check.OK(b, op())
	}
	report(b.N, "op", time.Millisecond)
}

// time is lone as a case of its own.
func (r *rig) time(b *testing.B, name string, op func() error) {
	b.Run(name, func(b *testing.B) { r.lone(b, op) })
}

// loaded reports the rate and CPU of op, with 256 in flight.
func (r *rig) loaded(b *testing.B, op func() error) {
	b.Helper()
	const burst = 2000
	check.OK(b, inParallel(256, op))
	report := r.meter(b)
	for b.Loop() {
		check.OK(b, inParallel(burst, op))
	}
	report(b.N*burst, "op", time.Millisecond)
	b.ReportMetric(float64(b.N*burst)/b.Elapsed().Seconds(), "op/s")
	b.ReportMetric(0, "ns/op")
}

// inParallel does op n times, 256 at once, and stops at the first error.
func inParallel(n int, op func() error) error {
	var (
		wg      sync.WaitGroup
		started atomic.Int64
		first   atomic.Pointer[error]
	)
	for range 256 {
		wg.Go(func() {
			for first.Load() == nil && started.Add(1) <= int64(n) {
				if err := op(); err != nil {
					first.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	wg.Wait()
	return *cmp.Or(first.Load(), new(error))
}

// servers are the coordinator and NATS.
func (r *rig) servers() []*process { return append(slices.Clone(r.nodes), r.coordinator) }

// meter starts to count CPU. The function that it returns reports that for each of n things, and the memory in use.
func (r *rig) meter(b *testing.B) (report func(n int, thing string, unit time.Duration)) {
	servers, workers := cpuTime(b, r.servers()), cpuTime(b, r.workers)
	return func(n int, thing string, unit time.Duration) {
		per := strings.TrimPrefix(unit.String(), "1") + "/" + thing
		b.ReportMetric(float64(cpuTime(b, r.servers())-servers)/float64(unit)/float64(n), "server-"+per)
		b.ReportMetric(float64(cpuTime(b, r.workers)-workers)/float64(unit)/float64(n), "worker-"+per)
		b.ReportMetric(float64(r.residentKiB(b)/1024), "MiB")
	}
}

// cpuTime includes the children that have ended, such as tools.
func cpuTime(b *testing.B, processes []*process) (total time.Duration) {
	const childUser, childSystem, tick = 15, 16, 10 * time.Millisecond
	for _, p := range processes {
		var own unix.Timespec                                                // finer than the ticks in /proc
		check.OK(b, unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|2), &own)) // the id that clock_getcpuclockid gives
		total += time.Duration(own.Nano()) + time.Duration(procField(b, p, "stat", childUser)+procField(b, p, "stat", childSystem))*tick
	}
	return total
}

func (r *rig) residentKiB(b *testing.B) (total int) {
	for _, p := range append(r.servers(), r.workers...) {
		total += procField(b, p, "statm", 1) * os.Getpagesize() / 1024
	}
	return total
}

func procField(b *testing.B, p *process, file string, index int) int {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file))
	check.OK(b, err)
	n, err := strconv.Atoi(strings.Fields(string(data))[index])
	check.OK(b, err)
	return n
}
