// Package backup_test follows the steps in docs/storage.md with the nats CLI.
package backup_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// model answers with all that users said, and keeps the first call for "slow" open.
type model struct {
	mu      sync.Mutex
	calls   map[string]int
	stalled chan struct{}
}

func (m *model) script(ctx context.Context, call *scripted.Call) {
	prompt, _ := call.Turn()
	m.mu.Lock()
	m.calls[prompt]++
	first := m.calls[prompt] == 1
	m.mu.Unlock()
	if prompt == "slow" && first {
		close(m.stalled)
		<-ctx.Done()
		return
	}
	var said []string
	for _, message := range call.Messages {
		if message.Role == "user" {
			said = append(said, message.Content)
		}
	}
	call.Say(strings.Join(said, " "))
}

func TestARestoredFleetGoesOnFromItsBackup(t *testing.T) {
	m := &model{calls: map[string]int{}, stalled: make(chan struct{})}
	server := httptest.NewServer(scripted.Handler(m.script))
	t.Cleanup(server.Close)
	config := fmt.Sprintf("providers: {p: {base_url: '%s/v1'}}\nagents: {main: {model: 'p:m'}}\n", server.URL)
	run := func(f *rig.Fleet, program string, args ...string) string {
		t.Helper()
		result := rig.Command{Path: program, Args: args, Env: []string{"NATS_URL=" + f.URL}}.Run(t)
		if result.Code != 0 {
			t.Fatalf("%q: exit code %d", args, result.Code)
		}
		return result.Stdout
	}
	nats, fleet, dir := rig.Tool(t, "nats/nats"), rig.Path(t, "bin/fleet"), filepath.Join(t.TempDir(), "backup")

	old := rig.StartFleet(t, config)
	run(old, fleet, "run", "--run-id", "alone", "alone")
	run(old, fleet, "run", "--run-id", "first", "--session", "chat", "first")
	run(old, fleet, "run", "--run-id", "erased", "erased")
	run(old, fleet, "delete", "erased")
	run(old, fleet, "submit", "--run-id", "running", "--session", "chat", "slow")
	old.Worker.Await("call the model", func() bool {
		select {
		case <-m.stalled:
			return true
		default:
			return false
		}
	})
	run(old, fleet, "submit", "--run-id", "queued", "--session", "chat", "queued")
	run(old, nats, "backup", "stream", "--no-consumers", "FLEET", dir)
	old.Worker.Kill()
	old.Coordinator.Kill()

	restored := rig.StartFleet(t, config)
	restored.Worker.Kill()
	run(restored, nats, "stream", "rm", "--force", "FLEET")
	run(restored, nats, "backup", "restore", "stream", dir)
	restored.Coordinator.Kill()
	restored.StartCoordinator()
	restored.StartWorker()

	run(restored, fleet, "run", "--run-id", "new", "--session", "chat", "new")
	for id, want := range map[string]string{
		"alone": "alone", "first": "first", "running": "first slow", "queued": "first slow queued", "new": "first slow queued new",
	} {
		outcome := rig.Decode[flow.Outcome](t, run(restored, fleet, "get", "--json", id))
		if outcome.Status != flow.StatusCompleted || outcome.FinalText != want {
			t.Errorf("run %s is %s with %q, want completed with %q", id, outcome.Status, outcome.FinalText, want)
		}
	}
	if listed := run(restored, fleet, "ls"); strings.Contains(listed, "erased") {
		t.Errorf("an erased run is back:\n%s", listed)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if got, want := fmt.Sprint(m.calls), "map[alone:1 erased:1 first:1 new:1 queued:1 slow:2]"; got != want {
		t.Errorf("the model's calls are %s, want %s", got, want)
	}
}
