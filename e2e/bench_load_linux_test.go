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
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/internal/check"
)

// loneAndLoaded times a run of five model calls and four tools with effects, alone and with 256 in flight.
func loneAndLoaded(b *testing.B, s setup) {
	s.agent, s.config = "tools: [note], "+s.agent, "tools: {note: {claim: global}}\n"+s.config
	r := newRig(b, s)
	if s.watched {
		_, err := r.nc.Subscribe("fleet.events.>", func(*nats.Msg) {})
		check.OK(b, err)
	}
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
		{"watched", setup{watched: true}},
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
func slowSync(fd *FD) {
	const tmpfs = 0x01021994
	if fs := new(syscall.Statfs_t); syscall.Fstatfs(fd.Sysfd, fs) == nil && fs.Type == tmpfs {
		return
	}
	for left := (syscall.Timespec{Nsec: 1e6}); syscall.Nanosleep(&left, &left) == syscall.EINTR; {
	}
}

//go:noinline
func slowWrite(fd *FD) {
	if !fd.isFile {
		return
	}
	if flags, _ := unix.Fcntl(fd.Sysfd, syscall.F_GETFL, 0); flags&syscall.O_DSYNC != 0 {
		slowSync(fd)
	}
}
`

// buildWithSlowSyncs builds the unchanged coordinator on a standard library in which each fsync, and
// each write to a file opened with O_SYNC, takes 1 ms longer unless the file is in memory. Syncs of different files overlap.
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
		patch("fd_fsync_posix.go", "", "Fsync() error", "slowSync(fd)"),
		patch("fd_unix.go", slowSyncs, "Write(p []byte) (int, error)", "slowWrite(fd)", "Pwrite(p []byte, off int64) (int, error)", "slowWrite(fd)")))
	program = "coordinator-slow-disk"
	if out, err := exec.Command("go", "build", "-overlay", overlay, "-o", filepath.Join(binDir, program), "../cmd/coordinator").CombinedOutput(); err != nil {
		b.Fatalf("build: %v\n%s", err, out)
	}
	return program
}
