// Package rig is the driver. Each invocation of a peer's binary starts a fresh
// mock, server and worker, measures one scenario and prints one line.
package rig

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/flowfleet/flowfleet/bench/agent"
)

// Run submits one agent run and waits for its final text.
type Run func(ctx context.Context, prompt string) (string, error)

// Peer is one system under test.
type Peer struct {
	Server func() (pid int) // starts the server and waits for it; nil if there is none
	Worker func()           // body of the worker process; nil if runs execute in the driver
	// WorkerCommand replaces Worker for a peer whose worker is a program of its own.
	WorkerCommand func() *exec.Cmd
	Connect       func() Run
}

// The flags and the state of the one scenario that a process measures.
var (
	Name     = flag.String("peer", filepath.Base(os.Args[0]), "peer name; also selects the variant")
	Scenario = flag.String("scenario", "load", "lone, load, long, park or kill")
	inFlight = flag.Int("inflight", 256, "concurrent runs in load and long")
	duration = flag.Duration("duration", 6*time.Second, "stop submitting after this long, then drain")
	isWorker = flag.Bool("worker", false, "internal: be the worker process")

	Dir  string // scratch directory for data and logs
	Lone bool   // true while lone runs are timed, for clients that poll

	run                  Run
	workerCommand        func() *exec.Cmd
	mock, server, worker int
)

// Main measures p and exits.
func Main(p func() Peer) {
	runtime.LockOSThread() // Pdeathsig follows the thread that forked
	flag.Parse()
	peer := p()
	if *isWorker {
		peer.Worker()
		time.Sleep(10 * time.Minute)
		return
	}
	measure, ok := map[string]func() string{"lone": lone, "load": load, "long": long, "park": park, "kill": kill}[*Scenario]
	if !ok {
		exit(errors.New("unknown scenario"))
	}
	Dir = Must(os.MkdirTemp("", "peers-run-"))
	Check(os.Chmod(Dir, 0o755))
	go func() {
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		select {
		case <-ctx.Done():
		case <-time.After(3 * time.Minute):
		}
		exit(errors.New("interrupted or out of time"))
	}()

	startMock("0s")
	if peer.Server != nil {
		server = peer.Server()
	}
	if workerCommand = peer.WorkerCommand; peer.Worker != nil {
		workerCommand = func() *exec.Cmd { return exec.Command(Must(os.Executable()), append(os.Args[1:], "-worker")...) }
	}
	if worker = os.Getpid(); workerCommand != nil {
		startWorker()
	}
	run = peer.Connect()
	drive(4, 1, 1, time.Second) // waits out start-up
	drive(4, 32, 2000, time.Second)
	fmt.Println(*Name, measure())
	exit(nil)
}

func startMock(latency string) {
	kill9(mock)
	bin := filepath.Join(filepath.Dir(Must(os.Executable())), "mockllm")
	mock = Start("mock", exec.Command(bin, "-addr", agent.ModelAddr, "-latency", latency))
	Retry(func() error { _, err := stats(); return err })
}

func startWorker() {
	worker = Start("worker", workerCommand())
}

type mockStats struct {
	Calls, Conns int
	InFlight     int `json:"in_flight"`
}

func stats() (s mockStats, err error) {
	resp, err := agent.HTTP.Get("http://" + agent.ModelAddr + "/stats")
	if err != nil {
		return s, err
	}
	defer resp.Body.Close()
	return s, json.NewDecoder(resp.Body).Decode(&s)
}

// drive keeps conc runs in flight until count have started or d has passed,
// waits for them all and returns their sorted latencies in ms.
func drive(steps, conc, count int, d time.Duration) (ms []float64) {
	var (
		wg      sync.WaitGroup
		mu      sync.Mutex
		started atomic.Int64
	)
	prompt, deadline := fmt.Sprint("steps=", steps), time.Now().Add(d)
	for range conc {
		wg.Go(func() {
			for time.Now().Before(deadline) && started.Add(1) <= int64(count) {
				if Lone { // do not fall into step with a peer's polling
					time.Sleep(rand.N(10 * time.Millisecond))
				}
				t := time.Now()
				if out := Must(run(context.Background(), prompt)); !strings.HasPrefix(out, "done") {
					exit(fmt.Errorf("wrong result %q", out))
				}
				mu.Lock()
				ms = append(ms, time.Since(t).Seconds()*1e3)
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	slices.Sort(ms)
	return ms
}

// throughput measures from idle to idle, so all CPU belongs to counted runs.
func throughput(steps int) string {
	client := os.Getpid()
	if client == worker {
		client = 0
	}
	cpu := func() []float64 {
		return []float64{cpuMS(server), cpuMS(worker), cpuMS(client), cpuMS(mock), machineMS()}
	}
	s0, c0, t0 := Must(stats()), cpu(), time.Now()
	n := len(drive(steps, *inFlight, 200_000, *duration))
	wall, c, s := time.Since(t0).Seconds(), cpu(), Must(stats())
	for i := range c {
		c[i] = (c[i] - c0[i]) / float64(n)
	}
	others := max(0, c[4]-c[0]-c[1]-c[2]-c[3]) * float64(n) / wall / 1e3
	return fmt.Sprintf("runs_per_s=%.2f cpu_ms_per_run=%.2f server_ms=%.2f worker_ms=%.2f client_ms=%.2f mock_ms=%.2f runs=%d extra_calls=%d dials=%d other_cores=%.2f",
		float64(n)/wall, c[0]+c[1], c[0], c[1], c[2], c[3], n, s.Calls-s0.Calls-n*(steps+1), s.Conns-s0.Conns, others)
}

// lone is the latency of one run at a time.
func lone() string {
	Lone = true
	ms := drive(4, 1, 2000, 3*time.Second)
	Lone = false
	return fmt.Sprintf("p50_ms=%.2f p99_ms=%.2f lone_runs=%d", ms[len(ms)/2], ms[len(ms)*99/100], len(ms))
}

// load is lone, and then throughput.
func load() string { return lone() + " " + throughput(4) }

// long is throughput at steps=50.
func long() string { return throughput(50) }

// park holds each run in its first model call until 2,000 are there (60 s at
// most) and for 3 s more, and reports peak memory.
func park() string {
	const n = 2000
	idle := memMB(server) + memMB(worker)
	startMock("10m")
	go func() {
		for range n { // ramp, to stay within listen backlogs
			go drive(4, 1, 1, time.Minute)
			time.Sleep(500 * time.Microsecond)
		}
	}()
	var parked int
	var srv, wrk, total float64
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		if now := Must(stats()).InFlight; now > parked {
			if parked < n && now >= n {
				end = time.Now().Add(3 * time.Second)
			}
			parked = now
		}
		s, w := memMB(server), memMB(worker)
		srv, wrk, total = max(srv, s), max(wrk, w), max(total, s+w)
	}
	return fmt.Sprintf("rss_mb=%.0f server_mb=%.0f worker_mb=%.0f idle_mb=%.0f parked=%d", total, srv, wrk, idle, parked)
}

// kill sends SIGKILL to the worker during a run's second 500 ms model call and
// starts another. The run has resumed when the model is called again.
func kill() string {
	if worker == os.Getpid() {
		exit(errors.New("this peer has no separate worker"))
	}
	startMock("500ms")
	Lone = true
	done := make(chan struct{})
	go func() { drive(4, 1, 1, time.Second); close(done) }()
	awaitCalls(2)
	t := time.Now()
	kill9(worker)
	startWorker()
	awaitCalls(3)
	resumed := time.Since(t)
	<-done
	return fmt.Sprintf("resumed_s=%.2f kill_to_done_s=%.2f extra_calls=%d", resumed.Seconds(), time.Since(t).Seconds(), Must(stats()).Calls-5)
}

func awaitCalls(n int) {
	Retry(func() error {
		if Must(stats()).Calls < n {
			return fmt.Errorf("no model call number %d", n)
		}
		return nil
	})
}
