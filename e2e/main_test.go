// Package e2e tests the built programs from outside, as real processes on real sockets.
package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// patience bounds every wait. It is far above anything measured, since these tests do not judge speed.
const patience = 2 * time.Minute

// binDir holds the programs under test.
var binDir string

func TestMain(m *testing.M) {
	if url := os.Getenv("TOOL_URL"); url != "" {
		os.Exit(actAsTool(url))
	}
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	var err error
	if binDir, err = os.MkdirTemp("", "flowfleet-e2e-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	build := exec.Command("go", "build", "-o", binDir+string(filepath.Separator),
		"../cmd/...", "../examples/embed", "../examples/goclient", "github.com/nats-io/nats-server/v2")
	if out, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}

// actAsTool makes this binary a command tool, whose effect is a request to the test's world.
func actAsTool(url string) int {
	resp, err := http.Post(url+"?key="+os.Getenv("FLEET_IDEMPOTENCY_KEY"), "application/json", os.Stdin)
	if err != nil {
		return 1
	}
	defer resp.Body.Close()
	if _, err := io.Copy(os.Stdout, resp.Body); err != nil {
		return 1
	}
	return 0
}

func testContext(t testing.TB) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience) // not t.Context, which ends before clean-up
	t.Cleanup(cancel)
	return ctx
}

// eventually polls for a state that no event announces.
func eventually(t testing.TB, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !reached(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func receive[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}
