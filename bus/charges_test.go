package bus_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A lone writer goes past the central committer, so that what it has kept has gaps.
func TestEachCallIsChargedOnceWhicheverWayItWasStored(t *testing.T) {
	ctx, central, url := newStore(t)
	const writers, calls = 24, 20
	call := func(store *bus.Store, writer, n int) {
		run := newRun(fmt.Sprint("r", writer, "-", n), fmt.Sprint("s", writer, "-", n), "default")
		run.Agent.ID = run.ID()
		_, _, err := store.Admit(ctx, run).Wait(ctx)
		if err == nil {
			err = store.Append(ctx, bus.KeyOf("t", run.Session), 0, &journal.Entry{Run: run.ID(), Records: []journal.Record{
				{CallStart: &journal.CallStart{Call: flow.Call{Model: run.ID()}}},
				{CallEnd: &journal.CallEnd{Spend: flow.Spend{Usage: runtimes.Usage{Input: 1}}}},
			}})
		}
		if err != nil {
			t.Error(err)
		}
	}
	busy, err := bus.OpenStore(ctx, connect(t, url))
	check.OK(t, err)
	lone, err := bus.OpenStore(ctx, connect(t, url))
	check.OK(t, err)

	reader, charged := central.NewChargeReader(0), map[string]bool{}
	for n := range calls {
		var wg sync.WaitGroup
		for writer := range writers - 1 {
			wg.Go(func() { call(busy, writer, n) })
		}
		if n%2 == 0 {
			wg.Wait()
		}
		call([]*bus.Store{lone, lone, central}[n%3], writers, n)
		wg.Wait()
		for more := true; more; {
			var charges []bus.Charge
			charges, more, err = reader.Read(ctx)
			check.OK(t, err)
			for _, charge := range charges {
				check.Equal(t, "the agent", charge.Agent, charge.Model.Model)
				check.Equal(t, "charged already", charged[charge.Agent], false)
				charged[charge.Agent] = true
			}
		}
		check.Equal(t, "calls charged", len(charged), (n+1)*writers)
	}
}
