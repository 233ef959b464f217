package e2e

import (
	"flag"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

var stored = flag.Int("stored", 100_000, "the number of runs up to which BenchmarkStore fills the store")

// BenchmarkConversation times a run of five model calls, whose conversation comes with the request
// as one message or as many of 2 KB.
func BenchmarkConversation(b *testing.B) {
	r := newRig(b, setup{agent: "tools: [note]"})
	for _, kb := range []int{2, 200, 2000} {
		var history flow.Input
		for i := range kb / 2 {
			history = append(history, flow.Prompt(prose(1950+i%100))...)
		}
		r.time(b, fmt.Sprint("one-message/", kb, "KB"), r.do(say(notes(4)+prose(kb*1000))))
		r.time(b, fmt.Sprint("many-messages/", kb, "KB"), r.do(flow.Request{Input: append(history, flow.Prompt(notes(4))...)}))
	}
}

// BenchmarkSteps times runs of more and more tool calls.
func BenchmarkSteps(b *testing.B) {
	r := newRig(b, setup{agent: "tools: [note]"})
	for _, n := range []int{10, 100, 1000} {
		r.time(b, fmt.Sprint("in-turn/", n), r.do(say(notes(n))))
		r.time(b, fmt.Sprint("at-once/", n), r.do(say(use(1, n, "note", `{"text":"#"}`))))
	}
}

// BenchmarkSession times a run in a session that has had many before it. With several workers, the
// one that gets a run has seldom had the last. The runs that are timed join the session too.
func BenchmarkSession(b *testing.B) {
	for _, workers := range []int{1, 4} {
		b.Run(fmt.Sprint(workers, "workers"), func(b *testing.B) {
			r := newRig(b, setup{workers: workers})
			runs, req := 0, flow.Request{Input: flow.Prompt(prose(100)), Session: "s"}
			next := func() flow.Request {
				runs++
				req.RunID = fmt.Sprint("r", runs)
				return req
			}
			for _, earlier := range []int{1, 1000} {
				b.Run(fmt.Sprint(earlier, "runs"), func(b *testing.B) {
					for runs < earlier {
						check.OK(b, r.do(next())())
					}
					r.time(b, "watch-last", func() error { return drain(r.Handle(req.RunID).Events(r.ctx)) })
					r.time(b, "audit-last", func() error { return failure(r.Audit(r.ctx, req.RunID)) })
					r.time(b, "run", func() error { return r.do(next())() })
					r.time(b, "go-stream", func() error { return r.follow(next(), func(flow.Event) {}) })
				})
			}
		})
	}
}

// BenchmarkStore fills a store with real runs of one model call, and uses it at each tenfold size.
func BenchmarkStore(b *testing.B) {
	r, hello := newRig(b, setup{}), flow.Prompt("hello")
	var runs atomic.Int64
	add := func(id, session string) error {
		runs.Add(1)
		return r.do(flow.Request{RunID: id, Session: session, Input: hello})()
	}
	run := func() error { return add("", "") }
	check.OK(b, add("oldest", ""))
	for size := 10_000; size <= *stored; size *= 10 {
		b.Run(fmt.Sprint(size, "runs"), func(b *testing.B) {
			check.OK(b, inParallel(size-int(runs.Load()), run))
			list := func(q flow.ListQuery) func() error { return func() error { return failure(r.List(r.ctx, q)) } }
			r.time(b, "get", func() error { return completed(r.Get(r.ctx, "oldest")) })
			r.time(b, "list", list(flow.ListQuery{}))
			r.time(b, "list-no-match", list(flow.ListQuery{Status: flow.StatusFailed}))
			r.time(b, "outcomes", func() error { return failure(r.Outcomes(r.ctx, 0)) })
			r.time(b, "usage", func() error { return failure(r.Usage(r.ctx, flow.UsageQuery{})) })
			r.time(b, "run", run)
			r.time(b, "run-in-session", func() error { return add("", flow.NewRunID()) })
			b.Run("submit", func(b *testing.B) {
				for b.Loop() {
					runs.Add(1)
					handle, err := r.Submit(r.ctx, flow.Request{Input: hello})
					check.OK(b, err)
					b.StopTimer()
					check.OK(b, completed(handle.Wait(r.ctx)))
					b.StartTimer()
				}
			})
			b.Run("load", func(b *testing.B) { r.loaded(b, run) })
			for name, sig := range map[string]syscall.Signal{"restart": syscall.SIGTERM, "restart-after-kill": syscall.SIGKILL} {
				b.Run(name, func(b *testing.B) { // until a new run has completed
					for b.Loop() {
						r.coordinator.signal(sig)
						r.coordinator.wait()
						r.restartCoordinator()
						check.OK(b, run())
					}
					b.ReportMetric(float64(r.residentKiB(b)/1024), "MiB")
				})
			}
		})
	}
}
