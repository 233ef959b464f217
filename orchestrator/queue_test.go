package orchestrator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
)

func TestAWorkerTakesOnlyWhatItCanStart(t *testing.T) {
	f := newFleet(t)
	var handles []*client.FlowHandle
	for i := range 10 {
		handles = append(handles, f.submit(ask(fmt.Sprint(i))))
	}
	slow := newGated()
	f.addWorker(slow, worker.Config{Slots: 2})
	stuck := []string{receive(f, slow.arrived), receive(f, slow.arrived)}

	f.addWorker(echo, worker.Config{Slots: 1})
	for i, handle := range handles {
		if !slices.Contains(stuck, fmt.Sprint(i)) {
			check.Equal(t, "the other worker's answer", f.wait(handle).FinalText, fmt.Sprint(i))
		}
	}
	check.Equal(t, "more runs on the full worker", len(slow.arrived), 0)
}

func TestRunsThatWaitTheirTurnHoldNoSlot(t *testing.T) {
	f := newFleet(t)
	model := newGated()
	f.addWorker(model, worker.Config{Slots: 2})
	for range 10 {
		f.submit(flow.Request{Input: flow.Prompt("in the session"), Session: "s"})
	}
	receive(f, model.arrived)
	f.submit(ask("apart"))
	check.Equal(t, "the next to start", receive(f, model.arrived), "apart")
}

func TestATenantDoesNotWaitBehindAnothersBacklog(t *testing.T) {
	f := newFleet(t)
	for range 50 {
		f.submit(ask("busy"))
	}
	model := newGated()
	f.addWorker(model, worker.Config{Slots: 1})
	receive(f, model.arrived)
	_, err := f.client(client.Options{Tenant: "acme"}).Submit(f.ctx, ask("quiet"))
	check.OK(t, err)
	for ahead := 0; ; ahead++ {
		if model.pass <- struct{}{}; receive(f, model.arrived) == "quiet" {
			break
		}
		check.Equal(t, "the quiet tenant is passed over again and again", ahead == 10, false)
	}
}

func TestASessionKeepsItsOrderAcrossPools(t *testing.T) {
	f := newFleet(t)
	f.addWorker(echo, worker.Config{})
	first := f.submit(flow.Request{Input: flow.Prompt("a"), FlowID: "heavy"})
	second := f.submit(flow.Request{Input: flow.Prompt("b"), Session: first.Session})
	f.run(ask("apart")) // by now the default pool's worker has seen both
	for _, handle := range []*client.FlowHandle{first, second} {
		run, err := f.Get(f.ctx, handle.RunID)
		check.OK(t, err)
		check.Equal(t, "the status with no worker in the pool", run.Status, flow.StatusQueued)
	}
	f.addWorker(echo, worker.Config{Pool: "gpu"})
	check.Equal(t, "the answer", f.wait(second).FinalText, "a b")
}

func TestAnInputThatWasDeniedIsNotSentByALaterRun(t *testing.T) {
	f := newFleet(t)
	f.addWorker(echo, worker.Config{})
	f.run(flow.Request{Input: flow.Prompt("a"), Session: "s"})
	denied := f.run(flow.Request{Input: flow.Prompt("secret"), Session: "s", ModelContract: &contract.Policy{
		AllowedModels: []contract.Model{{Provider: "local", ID: "m"}}, AllowedProviders: []string{"local"},
		AllowedAuthOrigins: []string{"local"}, MaxOutputTokens: 1,
	}})
	check.Equal(t, "the violation", denied.Error.Violation, "provider-not-allowed")
	check.Equal(t, "the answer", f.run(flow.Request{Input: flow.Prompt("b"), Session: "s"}).FinalText, "a b")
}

// Whichever of a cancel and a claim wins, the outcome, the journal and the session's order must agree.
func TestCancelsRacingClaims(t *testing.T) {
	f := newFleet(t)
	f.addWorker(echo, worker.Config{})
	f.addWorker(echo, worker.Config{})
	var wg sync.WaitGroup
	for lane := range uint64(8) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(1, lane))
			for range 8 {
				if err := f.raceCancels(random); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func (f *fleet) raceCancels(random *rand.Rand) error {
	var handles []*client.FlowHandle
	var cancels sync.WaitGroup
	defer cancels.Wait()
	session := ""
	for i := range 4 {
		handle, err := f.Submit(f.ctx, flow.Request{Input: flow.Prompt(fmt.Sprint(i)), Session: session})
		if err != nil {
			return err
		}
		handles, session = append(handles, handle), handle.Session
		if delay := time.Duration(random.IntN(20)) * time.Millisecond; i < 3 {
			cancels.Go(func() {
				time.Sleep(delay) // to spread the cancels over the run's life
				_ = handle.Cancel(f.ctx)
			})
		}
	}
	var began []string
	for i, handle := range handles {
		outcome, err := handle.Wait(f.ctx)
		if err != nil {
			return err
		}
		if outcome.Attempts > 0 {
			began = append(began, fmt.Sprint(i))
		}
		if want := strings.Join(began, " "); (i == 3 || outcome.Status != flow.StatusCancelled) && outcome.FinalText != want {
			return fmt.Errorf("run %d is %s with the answer %q, want %q", i, outcome.Status, outcome.FinalText, want)
		}
	}
	return nil
}

func TestCancellingALongQueueCostsReadsInProportion(t *testing.T) {
	f := newFleet(t)
	const runs = 60
	var handles []*client.FlowHandle
	for range runs {
		handles = append(handles, f.submit(flow.Request{Input: flow.Prompt("a"), Session: "s"}))
	}
	var reads atomic.Int64
	_, err := f.nc.Subscribe("$JS.API.STREAM.MSG.GET.>", func(*nats.Msg) { reads.Add(1) })
	check.OK(t, err)
	for _, handle := range handles {
		check.OK(t, handle.Cancel(f.ctx))
	}
	f.addWorker(echo, worker.Config{Slots: 1})
	check.Equal(t, "the answer", f.run(flow.Request{Input: flow.Prompt("b"), Session: "s"}).FinalText, "b")
	if perRun := reads.Load() / runs; perRun > 100 { // passing over each cancelled run every time would take 400
		t.Errorf("each cancelled run cost %d reads", perRun)
	}
}
