package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

// loneAndLoaded times a run of five model calls and four tools with effects, alone and with 256 in flight.
func loneAndLoaded(b *testing.B, s setup) {
	s.agent, s.config = "tools: [note], "+s.agent, "tools: {note: {claim: global}}\n"+s.config
	r := newRig(b, s)
	run := r.do(say(notes(4)))
	r.time(b, "lone", run)
	b.Run("load", func(b *testing.B) { r.loaded(b, run) })
}

// BenchmarkFeatures turns on one feature at a time. No budget or limit is ever reached.
func BenchmarkFeatures(b *testing.B) {
	policy := writeFile(b, b.TempDir(), "policy.json", `{"allowedModels": [{"provider": "mock", "id": "m1"}],
		"allowedProviders": ["mock"], "allowedAuthOrigins": ["mock"], "thinking": false, "maxOutputTokens": 4096}`)
	collector := serveHTTP(b, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	for _, feature := range []struct {
		name string
		setup
	}{
		{"none", setup{}},
		{"contract", setup{workerFlags: []string{"--model-contract", policy}}},
		{"tracing", setup{env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector}}},
		{"guardrails", setup{agent: "guardrails: [secrets, pii]"}},
		{"run-budget", setup{agent: "budget: {usd: 10}"}},
		{"tenant-budget", setup{config: "tenants: {default: {budget: {usd: 100000, per: month}}}"}},
		{"tenant-cap", setup{config: "tenants: {default: {max_concurrent: 256}}"}},
		{"rate-limits", setup{provider: "limits: {max_concurrent: 1000, requests_per_minute: 10000000, tokens_per_minute: 2000000000}"}},
		{"retention", setup{config: "retention: 2s"}},
	} {
		b.Run(feature.name, func(b *testing.B) { loneAndLoaded(b, feature.setup) })
	}
}

// BenchmarkTopology gives the same work to more processes, and to a slower disk.
func BenchmarkTopology(b *testing.B) {
	for _, workers := range []int{1, 4, 16} {
		b.Run(fmt.Sprint(workers, "workers"), func(b *testing.B) { loneAndLoaded(b, setup{workers: workers}) })
	}
	b.Run("cluster", func(b *testing.B) { loneAndLoaded(b, setup{nodes: 3}) })
	b.Run("slow-disk", func(b *testing.B) { loneAndLoaded(b, setup{coordinator: buildWithSlowSyncs(b)}) })
}

// slowSyncs is added to Go's internal/poll. It blocks the thread, as a disk would.
const slowSyncs = `
//go:noinline
func slowSync() {
	for left := (syscall.Timespec{Nsec: 1e6}); syscall.Nanosleep(&left, &left) == syscall.EINTR; {
	}
}

//go:noinline
func slowWrite(fd *FD) {
	if !fd.isFile {
		return
	}
	if flags, _ := unix.Fcntl(fd.Sysfd, syscall.F_GETFL, 0); flags&syscall.O_DSYNC != 0 {
		slowSync()
	}
}
`

// buildWithSlowSyncs builds the unchanged coordinator on a standard library in which each fsync, and
// each write to a file opened with O_SYNC, takes 1 ms longer. Syncs of different files overlap.
func buildWithSlowSyncs(b *testing.B) (program string) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	check.OK(b, err)
	dir := b.TempDir()
	patch := func(name, addition string, hooks ...string) (replacement string) {
		path := filepath.Join(strings.TrimSpace(string(root)), "src/internal/poll", name)
		data, err := os.ReadFile(path)
		check.OK(b, err)
		source := string(data)
		for hook := range slices.Chunk(hooks, 2) {
			signature := "func (fd *FD) " + hook[0] + " {"
			check.Equal(b, "the count of "+signature, strings.Count(source, signature), 1)
			source = strings.Replace(source, signature, signature+hook[1], 1)
		}
		return fmt.Sprintf("%q: %q", path, writeFile(b, dir, name, source+addition))
	}
	overlay := writeFile(b, dir, "overlay.json", fmt.Sprintf(`{"Replace": {%s, %s}}`,
		patch("fd_fsync_posix.go", "", "Fsync() error", "slowSync()"),
		patch("fd_unix.go", slowSyncs, "Write(p []byte) (int, error)", "slowWrite(fd)", "Pwrite(p []byte, off int64) (int, error)", "slowWrite(fd)")))
	program = "coordinator-slow-disk"
	if out, err := exec.Command("go", "build", "-overlay", overlay, "-o", filepath.Join(binDir, program), "../cmd/coordinator").CombinedOutput(); err != nil {
		b.Fatalf("build: %v\n%s", err, out)
	}
	return program
}

// BenchmarkStreams has many runs write 30 tokens a second, each to a listener. Past what the machine
// can do, the model falls behind, and the tokens written and heard show how far that is. Meanwhile other runs,
// whose model answers at once, are timed from their submit to their first token.
func BenchmarkStreams(b *testing.B) {
	for _, n := range []int{0, 100, 1000, 3000, 10_000} {
		b.Run(fmt.Sprint(n, "runs"), func(b *testing.B) {
			r := newRig(b, setup{workerFlags: []string{"--slots", fmt.Sprint(n + 1)}})
			check.OK(b, r.do(say("hello"))())
			idle := r.residentKiB(b)
			var heard atomic.Int64
			check.OK(b, inParallel(n, func() error { return r.listen(&heard) }))
			close(r.model.flow)

			report, written, before := r.meter(b), r.model.tokens.Load(), heard.Load()
			var delays []time.Duration
			begun := time.Now()
			for b.Loop() {
				for end := time.Now().Add(4 * time.Second); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
					delays = append(delays, r.firstToken(b))
				}
			}
			slices.Sort(delays)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(delays[len(delays)/2].Seconds()*1e3, "first-token-ms")
			if n > 0 {
				seconds, tokens := time.Since(begun).Seconds(), int(r.model.tokens.Load()-written)
				report(tokens, "token", time.Microsecond)
				b.ReportMetric(float64(tokens)/seconds, "written/s")
				b.ReportMetric(float64(heard.Load()-before)/float64(len(token))/seconds, "heard/s")
				b.ReportMetric(float64(r.residentKiB(b)-idle)/float64(n), "KiB/run")
			}
		})
	}
}

// BenchmarkSilence has 1,000 runs in a model call that has written nothing for 15 s, each with a
// listener. It reports the CPU that they take in a second.
func BenchmarkSilence(b *testing.B) {
	const runs, silence = 1000, 15
	r := newRig(b, setup{workerFlags: []string{"--slots", fmt.Sprint(runs)}})
	check.OK(b, inParallel(runs, func() error { return r.listen(new(atomic.Int64)) }))
	time.Sleep(silence * time.Second)
	report := r.meter(b)
	for b.Loop() {
		time.Sleep(silence * time.Second)
	}
	report(b.N*silence, "s", time.Millisecond)
	b.ReportMetric(0, "ns/op")
}

// listen starts an endless run, and returns at its first token. It goes on adding up the bytes of text.
func (r *rig) listen(heard *atomic.Int64) error {
	begun := make(chan error, 2)
	go func() {
		begun <- r.follow(say("stream"), func(event flow.Event) {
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

// firstToken is the time from a submit until the run's listener has some text.
func (r *rig) firstToken(b *testing.B) (delay time.Duration) {
	submitted := time.Now()
	check.OK(b, r.follow(say("hello"), func(event flow.Event) {
		if delay == 0 && event.Text != "" {
			delay = time.Since(submitted)
		}
	}))
	return delay
}
