package console_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/sourcegraph/conc/pool"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

const storedRuns = 100_000

// TestListOfManyRuns logs how long each query takes, to the end of the store if its match is the oldest run.
func TestListOfManyRuns(t *testing.T) {
	fleet := rig.StartFleet(t, "agents: {main: {model: 'ollama:m'}}")
	fill(t, fleet.URL)

	for _, query := range []struct {
		filter string
		runs   int
	}{
		{"", 50}, {"status=completed", 50}, {"agent_id=main", 50}, {"after=1000", 50},
		{"session=oldest", 1}, {"run_id=r0", 1},
		{"status=failed", 1}, // which fills the catalog
		{"status=failed", 1}, {"status=queued", 1}, {"status=waiting", 0}, {"agent_id=rare", 1}, {"agent_id=rare&status=failed", 1},
	} {
		var found, replies int
		var slowest time.Duration
		start, after := time.Now(), ""
		for page := (flow.ListPage{More: true}); page.More && found < 50; replies++ {
			sent := time.Now()
			response, err := http.Get(fleet.Gateway() + "/v1/runs?" + after + query.filter)
			check.OK(t, err)
			check.Equal(t, "status", response.StatusCode, http.StatusOK)
			check.OK(t, json.UnmarshalRead(response.Body, &page))
			response.Body.Close()
			found, slowest, after = found+len(page.Runs), max(slowest, time.Since(sent)), fmt.Sprintf("after=%d&", page.Next)
		}
		check.Equal(t, "the runs for "+query.filter, found, query.runs)
		t.Logf("%-18s %3d replies in %v, the slowest in %v", query.filter, replies, time.Since(start).Round(time.Millisecond), slowest.Round(time.Millisecond))
	}
}

// fill stores runs and their outcomes, in a pool that has no queue. The first is unlike the rest,
// and the second has no outcome.
func fill(t *testing.T, url string) {
	conn, err := bus.Connect(url, slog.Default())
	check.OK(t, err)
	defer conn.Close()
	store, err := bus.OpenStore(t.Context(), conn)
	check.OK(t, err)

	writers := pool.New().WithErrors().WithMaxGoroutines(500)
	for i := range storedRuns {
		id := fmt.Sprint("r", i)
		run := &flow.Run{
			Tenant: flow.DefaultTenant, Request: flow.Request{RunID: id, Input: flow.Prompt("Hello")}, Session: "run:" + id,
			Flow: flow.Spec{Pool: "none"}, Agent: flow.AgentDef{ID: "main"}, Accepted: time.Now(),
		}
		done := &journal.Done{Outcome: flow.Outcome{RunID: id, Session: run.Session, Status: flow.StatusCompleted}}
		if i == 0 {
			run.Agent.ID, run.Session, run.Request.Session, done.Outcome.Status = "rare", "oldest", "oldest", flow.StatusFailed
		}
		writers.Go(func() error {
			if _, _, err := store.Admit(t.Context(), run).Wait(t.Context()); err != nil || i == 1 {
				return err
			}
			return store.PutDone(t.Context(), run.Tenant, done)
		})
	}
	check.OK(t, writers.Wait())
}
