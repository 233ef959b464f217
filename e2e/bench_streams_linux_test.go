package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

// BenchmarkStreams has many runs write 30 tokens a second, each to a listener. The tokens written and
// heard show where the machine runs out. Further runs are timed to their first token.
func BenchmarkStreams(b *testing.B) {
	const window = 3 * time.Second
	for _, n := range []int{0, 100, 1000, 3000, 10_000} {
		b.Run(fmt.Sprint(n, "runs"), func(b *testing.B) {
			r := newRig(b, setup{workerFlags: []string{"--slots", fmt.Sprint(n + 256)}})
			check.OK(b, r.do(say("hello"))())
			idle := r.residentKiB(b)
			var heard atomic.Int64
			check.OK(b, inParallel(n, func() error { return r.listen("stream", &heard) }))
			close(r.model.flow)

			delays := r.firstTokens(b)
			b.ReportMetric(delays[len(delays)/2].Seconds()*1e3, "first-token-ms")
			b.ReportMetric(0, "ns/op")
			if n == 0 {
				return
			}
			report, written, before, begun := r.meter(b), r.model.tokens.Load(), heard.Load(), time.Now()
			time.Sleep(window)
			seconds, tokens := time.Since(begun).Seconds(), int(r.model.tokens.Load()-written)
			b.ReportMetric(float64(heard.Load()-before)/float64(len(token))/seconds, "heard/s")
			b.ReportMetric(float64(tokens)/seconds, "written/s")
			report(tokens, "token", time.Microsecond)
			b.ReportMetric(float64(r.residentKiB(b)-idle)/float64(n), "KiB/run")
		})
	}
}

// BenchmarkSilence has 1,000 runs in a model call that has written nothing for 15 s, each with a
// listener. It reports the CPU that they take in a second.
func BenchmarkSilence(b *testing.B) {
	const runs, silence = 1000, 15
	r := newRig(b, setup{workerFlags: []string{"--slots", fmt.Sprint(runs)}})
	check.OK(b, inParallel(runs, func() error { return r.listen("stall", new(atomic.Int64)) }))
	time.Sleep(silence * time.Second)
	report := r.meter(b)
	for b.Loop() {
		time.Sleep(silence * time.Second)
	}
	report(b.N*silence, "s", time.Millisecond)
	b.ReportMetric(0, "ns/op")
}

// listen starts an endless run, and returns at its first token. It goes on adding up the bytes of text.
func (r *rig) listen(prompt string, heard *atomic.Int64) error {
	begun := make(chan error, 2)
	go func() {
		begun <- r.follow(say(prompt), func(event flow.Event) {
			if event.Type != flow.EventDelta {
				return
			}
			if heard.Add(int64(len(event.Text))); *event.Offset == 0 {
				begun <- nil
			}
		})
	}()
	return <-begun
}

// firstTokens returns the sorted times from a submit to the first text, for runs whose model answers
// at once. They have a connection of their own, as another user's would. Ten seconds means never.
func (r *rig) firstTokens(b *testing.B) (delays []time.Duration) {
	nc, err := client.Dial(r.url)
	check.OK(b, err)
	defer nc.Close()
	user, err := client.New(nc, client.Options{})
	check.OK(b, err)
	for b.Loop() {
		ctx, cancel := context.WithTimeout(r.ctx, 10*time.Second)
		submitted := time.Now()
		for event, err := range user.Stream(ctx, say("hello"), func(*client.FlowHandle) {}) {
			if event.Text != "" || ctx.Err() != nil {
				break
			}
			check.OK(b, err)
		}
		delays = append(delays, time.Since(submitted))
		cancel()
		time.Sleep(20 * time.Millisecond) // so that the next finds this one over
	}
	slices.Sort(delays)
	return delays
}
