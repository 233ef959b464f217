package batch

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
	"github.com/flowfleet/flowfleet/orchestrator/coordinator"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func TestAFullQueueAndASpentBudgetAreWaitedOut(t *testing.T) {
	t.Parallel()
	url, model := natstest.Start(t), fake.New(fake.Say("ok"), fake.Say("ok"), fake.Say("ok"))
	ctx, stop := context.WithCancel(natstest.Context(t))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	background := func(do func(context.Context) error) {
		running.Go(func() {
			if err := do(ctx); err != nil {
				t.Error(err)
			}
		})
	}

	unbudgeted := flow.Registry{
		Agents:  map[string]flow.AgentDef{"main": {Model: runtimes.ModelRef{Provider: "p", Model: "m"}}},
		Storage: flow.Storage{QueueDepth: 2},
	}
	budgeted := unbudgeted
	budgeted.Tenants = map[string]flow.Tenant{flow.DefaultTenant: {Budget: flow.Allowance{Budget: flow.Budget{Tokens: 1}}}} // which one call spends
	c, err := coordinator.New(coordinator.Config{Registry: budgeted, URL: url, Log: natstest.Log(t)})
	check.OK(t, err)
	w, err := worker.New(worker.Config{URL: url, Log: natstest.Log(t), Providers: map[string]runtimes.Provider{"p": {Runtime: model}}})
	check.OK(t, err)
	background(c.Run)
	check.OK(t, c.Reload(ctx, budgeted)) // which waits for it to start
	nc, err := client.Dial(url)
	check.OK(t, err)
	defer nc.Close()
	fleet, err := client.New(nc, client.Options{})
	check.OK(t, err)

	// An operator watches the screen, and sees to each thing that it shows.
	remedies := map[string]func(context.Context) error{
		"1 held back by queue_full": w.Run,
		"2 waiting for budget":      func(ctx context.Context) error { return c.Reload(ctx, unbudgeted) },
	}
	var stdout, screen strings.Builder
	report := NewReport(Display{Outcomes: &stdout, Width: func() int { return 200 }, Progress: writerFunc(func(text string) error {
		screen.WriteString(text)
		for sign, remedy := range remedies {
			if strings.Contains(text, sign) {
				delete(remedies, sign)
				background(remedy)
			}
		}
		return nil
	})})
	check.OK(t, Run(ctx, fleet, strings.NewReader(strings.Repeat(`{"input":"a"}`+"\n", 3)), Options{Name: "batch", Concurrency: 3}, report))

	check.Equal(t, "all completed", report.Close(), true)
	check.Equal(t, "remedies that were not needed", len(remedies), 0)
	check.Equal(t, "outcomes", strings.Count(stdout.String(), `"final_text":"ok"`), 3)
	check.Equal(t, "notices of the budget", strings.Count(screen.String(), "is waiting for budget"), 1)
}
