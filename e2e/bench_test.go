package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

// BenchmarkInterfaces times a lone run of one model call, by each way in, with a small and a large input.
func BenchmarkInterfaces(b *testing.B) {
	f := newFleet(b, 0)
	f.addWorker()
	packed, err := client.New(f.nc, client.Options{Encoding: codec.Msgpack})
	check.OK(b, err)
	for _, size := range []int{100, 500_000} {
		prompt := strings.Repeat("x", size) // the model repeats it, so the answer is as large
		req := flow.Request{Input: flow.Prompt(prompt)}
		viaCLI := func(c command) error {
			c.stdin = prompt
			if _, stderr, code := run(b, c); code != 0 {
				return fmt.Errorf("exit code %d: %s", code, stderr)
			}
			return nil
		}
		for _, way := range []struct {
			name string
			run  func() error
		}{
			{"json", func() error { return completed(f.Run(f.ctx, req)) }},
			{"msgpack", func() error { return completed(packed.Run(f.ctx, req)) }},
			{"named session", func() error { return completed(f.Run(f.ctx, flow.Request{Input: req.Input, Session: flow.NewRunID()})) }},
			{"events", func() error { return f.follow(req) }},
			{"fleet run", func() error { return viaCLI(f.command("run")) }},
			{"fleet run alone", func() error {
				return viaCLI(command{dir: f.dir, args: []string{"fleet", "run", "--config", "fleet.yaml"}})
			}},
		} {
			b.Run(fmt.Sprintf("%s/%d", way.name, size), func(b *testing.B) {
				for b.Loop() {
					check.OK(b, way.run())
				}
			})
		}
	}
}

func completed(outcome *flow.Outcome, err error) error {
	if err == nil && outcome.Status != flow.StatusCompleted {
		return fmt.Errorf("the run is %s: %w", outcome.Status, outcome.Error)
	}
	return err
}

func (f *fleet) follow(req flow.Request) error {
	handle, err := f.Submit(f.ctx, req)
	if err != nil {
		return err
	}
	for event, err := range handle.Events(f.ctx) {
		if err != nil || event.Type == flow.EventComplete {
			return completed(event.Outcome.Run, err)
		}
	}
	return nil
}

// BenchmarkLongSession times a run in a session that has had many before it.
func BenchmarkLongSession(b *testing.B) {
	f := newFleet(b, 0)
	f.addWorker()
	req, runs := flow.Request{Input: flow.Prompt("a"), Session: "s"}, 0
	for _, earlier := range []int{100, 1000} {
		for ; runs < earlier; runs++ {
			check.OK(b, completed(f.Run(f.ctx, req)))
		}
		b.Run(fmt.Sprint(earlier), func(b *testing.B) {
			for ; b.Loop(); runs++ {
				check.OK(b, completed(f.Run(f.ctx, req)))
			}
		})
	}
}

// BenchmarkTakeover times from the kill of a worker until the provider hears from another.
func BenchmarkTakeover(b *testing.B) {
	for name, nodes := range map[string]int{"embedded": 0, "cluster": 3} {
		b.Run(name, func(b *testing.B) {
			f := newFleet(b, nodes)
			victim := f.addWorker()
			var worst time.Duration
			for i := 0; b.Loop(); i++ {
				b.StopTimer()
				id := fmt.Sprint("r", i)
				first, second := f.world.hold(id+"/model0"), f.world.hold(id+"/model0")
				handle := f.submit(id, "")
				first.await()
				successor := f.addWorker()
				b.StartTimer()
				killed := time.Now()
				victim.kill()
				second.await()
				worst, victim = max(worst, time.Since(killed)), successor
				second.release()
				f.await(handle, flow.StatusCompleted)
			}
			b.ReportMetric(float64(worst.Milliseconds()), "worst-ms")
		})
	}
}
