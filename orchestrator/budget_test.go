package orchestrator

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
	"github.com/flowfleet/flowfleet/orchestrator/coordinator"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

var fullSize = flag.Bool("full-size", false, "run the tests of budgets and scheduling with 200 runs at once and 10,000 queued")

func sized(small, full int) int {
	if *fullSize {
		return full
	}
	return small
}

// Each call to a billed model reads 10 tokens and writes 1,000, for a cent.
const callTokens, callUSD = 1010, 0.01

// A billed model keeps the provider's own log. It calls a tool first if it is told to "work", and a
// subagent if to "delegate". Told to "hold", it waits for a pass.
type billed struct {
	gated
	mu                    sync.Mutex
	calls, underWay, peak int
}

func newBilled() *billed { return &billed{gated: newGated()} }

func (*billed) Capabilities() runtimes.Capabilities { return fake.New().Capabilities() }

func (b *billed) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	b.count(1)
	defer b.count(-1)
	step := fake.Say("done")
	switch req.Messages[len(req.Messages)-1].Content.String() {
	case "work":
		step = fake.Call("note", `{"text":"noted"}`)
	case "delegate":
		step = fake.Call("subagent", `{"agent":"helper","task":"work"}`)
	case "hold":
		if _, err := b.gated.Stream(ctx, req, func(runtimes.Delta) {}); err != nil {
			return nil, err
		}
	default:
		time.Sleep(5 * time.Millisecond) // so that calls overlap
	}
	step.Result.Usage = runtimes.Usage{Input: 10, Output: 1000}
	return fake.New(step).Stream(ctx, req, emit)
}

func (b *billed) count(change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls, b.underWay = b.calls+max(change, 0), b.underWay+change
	b.peak = max(b.peak, b.underWay)
}

func (b *billed) log() (calls, peak int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.calls, b.peak
}

// A meteredFleet has a billed model, and a coordinator that can be reloaded.
type meteredFleet struct {
	*fleet
	model       *billed
	coordinator *coordinator.Coordinator
}

func registryWith(tenant flow.Tenant) flow.Registry {
	reg := registry()
	main := reg.Agents["main"]
	reg.Agents["helper"], reg.Agents["unpriced"] = main, flow.AgentDef{Model: runtimes.ModelRef{Provider: "p", Model: "other"}}
	main.Subagents = []string{"helper"}
	reg.Agents["main"], reg.Tenants["default"] = main, tenant
	return reg
}

func budgeted(usd float64) flow.Tenant {
	return flow.Tenant{Budget: flow.Allowance{Budget: flow.Budget{USD: usd}}}
}

func newMeteredFleet(t *testing.T, tenant flow.Tenant) *meteredFleet {
	t.Helper()
	f := &meteredFleet{fleet: newFleet(t), model: newBilled()}
	f.restart(tenant)
	return f
}

func (f *meteredFleet) restart(tenant flow.Tenant) {
	f.stopCoordinator()
	f.coordinator, f.stopCoordinator = f.addCoordinator(tenant, true)
}

func (f *meteredFleet) addCoordinator(tenant flow.Tenant, embedded bool) (_ *coordinator.Coordinator, stop func()) {
	c, err := coordinator.New(coordinator.Config{Registry: registryWith(tenant), URL: f.url, Embedded: embedded, Log: natstest.Log(f.t)})
	check.OK(f.t, err)
	stop = f.background(c.Run)
	receive(f.fleet, c.Started())
	return c, stop
}

func (f *meteredFleet) reload(tenant flow.Tenant) {
	check.OK(f.t, f.coordinator.Reload(f.ctx, registryWith(tenant)))
}

func (f *meteredFleet) hire(cfg worker.Config, limits runtimes.Limits) (stop func()) {
	price := &runtimes.Price{Input: new(0.0), Output: new(10.0)}
	cfg.URL, cfg.Log, cfg.Tools = cmp.Or(cfg.URL, f.url), natstest.Log(f.t), tools.Builtins()
	cfg.Providers = map[string]runtimes.Provider{"p": {Runtime: f.model, Limits: limits, Models: map[string]runtimes.ModelFacts{"m": {Price: price}}}}
	w, err := worker.New(cfg)
	check.OK(f.t, err)
	stop = f.background(w.Run)
	f.t.Cleanup(w.Abort)
	return stop
}

func (f *meteredFleet) submitMany(n int, text string) []*client.FlowHandle {
	handles, err := iter.Mapper[struct{}, *client.FlowHandle]{MaxGoroutines: 64}.MapErr(make([]struct{}, n),
		func(*struct{}) (*client.FlowHandle, error) { return f.Submit(f.ctx, ask(text)) })
	check.OK(f.t, err)
	return handles
}

func (f *meteredFleet) finish(handles ...*client.FlowHandle) {
	f.t.Helper()
	for _, handle := range handles {
		check.Equal(f.t, "the status", f.wait(handle).Status, flow.StatusCompleted)
	}
}

func (f *meteredFleet) until(what string, holds func() bool) {
	f.t.Helper()
	for !holds() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-f.ctx.Done():
			f.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *meteredFleet) usage() *flow.UsageReport {
	f.t.Helper()
	report, err := f.Usage(f.ctx, flow.UsageQuery{})
	check.OK(f.t, err)
	return report
}

// rest waits until each run is over or waits for budget.
func (f *meteredFleet) rest(handles ...*client.FlowHandle) {
	f.t.Helper()
	for _, handle := range handles {
		f.until("a run rests", func() bool {
			status, err := f.Status(f.ctx, handle.RunID)
			check.OK(f.t, err)
			return status.Status.Over() || status.Status == flow.StatusWaiting && status.WaitingFor == flow.WaitBudget
		})
	}
}

// spendAll waits until nothing is left, and checks the provider's log against the budget.
func (f *meteredFleet) spendAll(usd float64, handles []*client.FlowHandle) {
	f.t.Helper()
	f.until("the budget is spent", func() bool { return f.usage().Budget.USD.Left == 0 })
	f.rest(handles...)
	if calls, _ := f.model.log(); math.Abs(float64(calls)*callUSD-usd) > callUSD*1.001 {
		f.t.Fatalf("the provider has billed %d calls against a budget of $%v", calls, usd)
	}
}

func TestConcurrentRunsSpendABudgetAndGoOnWhenItIsRaised(t *testing.T) {
	runs := sized(40, 200)
	usd := float64(runs) / 200
	f := newMeteredFleet(t, budgeted(usd))
	f.addCoordinator(budgeted(usd), false)
	for range 4 {
		f.hire(worker.Config{}, runtimes.Limits{})
	}
	handles := f.submitMany(runs, "work")
	f.spendAll(usd, handles)
	f.reload(budgeted(2 * usd))
	f.spendAll(2*usd, handles)

	f.reload(flow.Tenant{})
	f.finish(handles...)
	calls, _ := f.model.log()
	check.Equal(t, "the calls billed and counted", []int{calls, f.usage().Total.Calls}, []int{2 * runs, 2 * runs})
}

func TestRunsThatWaitForBudgetCostNothing(t *testing.T) {
	f := newMeteredFleet(t, flow.Tenant{})
	f.hire(worker.Config{Slots: sized(1, 256)}, runtimes.Limits{})
	f.run(ask("before there is a budget"))
	f.reload(budgeted(callUSD))
	wakeups := f.subscribe("_fleet.resume.>")
	handles := f.submitMany(sized(5, 10_000), "hello")
	f.rest(handles...)

	outcome, err := f.client(client.Options{Tenant: "acme"}).Run(f.ctx, ask("another tenant's"))
	check.OK(t, err)
	check.Equal(t, "another tenant's run", outcome.Status, flow.StatusCompleted)
	_, err = f.Cancel(f.ctx, handles[0].RunID)
	check.OK(t, err)
	check.Equal(t, "a cancelled run", f.wait(handles[0]).Status, flow.StatusCancelled)
	calls, _ := f.model.log()
	check.Equal(t, "calls, and wake-ups", []int{calls, len(wakeups)}, []int{2, 0})

	f.restart(budgeted(1e6))
	receive(f.fleet, wakeups)
	f.finish(handles[1:]...)
}

func TestRunsGoOnWhenThePeriodTurns(t *testing.T) {
	f := newMeteredFleet(t, flow.Tenant{Budget: flow.Allowance{Budget: flow.Budget{Tokens: callTokens}, Per: "1s"}})
	f.hire(worker.Config{}, runtimes.Limits{})
	handle := f.submit(ask("work"))
	f.finish(handle)
	ledger, err := f.Audit(f.ctx, handle.RunID)
	check.OK(t, err)
	check.Equal(t, "the second call is in a later period", ledger[1].Started.Unix() > ledger[0].Ended.Unix(), true)
}

func TestAnUnpricedModelIsNotFree(t *testing.T) {
	f := newMeteredFleet(t, budgeted(100))
	f.hire(worker.Config{}, runtimes.Limits{})
	outcome := f.run(flow.Request{Input: flow.Prompt("hello"), AgentID: "unpriced"})
	calls, _ := f.model.log()
	check.Equal(t, "the error and the calls", fmt.Sprint(outcome.Error.Code, " ", calls), "unpriced_model 0")
}

func TestALostWorkersCallIsChargedAndItsLeaseComesBack(t *testing.T) {
	const usd = 0.08
	f := newMeteredFleet(t, budgeted(usd))
	line := newCuttableLine(f.fleet)
	f.hire(worker.Config{URL: line.url}, runtimes.Limits{})
	f.run(ask("shows how long a reply is"))
	held := f.submit(ask("hold"))
	receive(f.fleet, f.model.arrived)
	line.cut()

	f.hire(worker.Config{}, runtimes.Limits{})
	receive(f.fleet, f.model.arrived)
	f.model.pass <- struct{}{}
	f.model.pass <- struct{}{}
	f.finish(held)
	f.spendAll(usd, f.submitMany(10, "hello"))
	calls, _ := f.model.log()
	total := f.usage().Total
	check.Equal(t, "calls counted, and of those estimated", []int{total.Calls, total.EstimatedCalls}, []int{calls, 1})
}

func TestUsageCountsEachCallOnce(t *testing.T) {
	f := newMeteredFleet(t, flow.Tenant{})
	f.hire(worker.Config{}, runtimes.Limits{})
	f.run(ask("delegate"))
	held := f.submit(ask("hold"))
	receive(f.fleet, f.model.arrived)
	f.restart(flow.Tenant{})
	f.model.pass <- struct{}{}
	f.finish(held)
	erased := f.run(flow.Request{Input: flow.Prompt("hello"), AgentID: "unpriced"})
	_, err := f.Delete(f.ctx, flow.DeleteRequest{RunID: erased.RunID})
	check.OK(t, err)

	var rows []string
	for _, row := range f.usage().Rows {
		rows = append(rows, fmt.Sprintf("%s %s %d %d %.2f %d", row.Agent, row.Model, row.Calls, row.TotalTokens, row.USD, row.UnpricedCalls))
	}
	check.Equal(t, "the rows", rows, []string{"helper p:m 2 2020 0.02 0", "main p:m 3 3030 0.03 0", "unpriced p:other 1 1010 0.00 1"})
	all, err := f.FleetUsage(f.ctx, flow.UsageQuery{})
	check.OK(t, err)
	check.Equal(t, "the tenants", fmt.Sprint(all[0].Tenant, all[0].Total.Calls, all[1].Tenant, all[1].Total.Calls), "acme0default6")
	_, err = f.Usage(f.ctx, flow.UsageQuery{Since: "yesterday"})
	check.Equal(t, "a bad day is refused", flow.HasCode(err, flow.CodeInvalidRequest), true)
}
