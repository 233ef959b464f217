package bus_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/embedded"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
)

// hostedStore is the store of a coordinator that has its server in its own process.
func hostedStore(ctx context.Context, t *testing.T, dir string) (_ *bus.Store, url string, stop func()) {
	t.Helper()
	server, err := embedded.Start(embedded.Config{Listen: "127.0.0.1:0", Dir: dir, Access: embedded.Access{PrivateMemory: true}, Log: natstest.Log(t)})
	check.OK(t, err)
	conn, err := bus.Connect("", natstest.Log(t), server.InProcess())
	check.OK(t, err)
	stop = sync.OnceFunc(func() {
		conn.Close()
		check.OK(t, server.Close())
	})
	t.Cleanup(stop)
	store, err := bus.CreateStore(ctx, conn, bus.StoreConfig{})
	check.OK(t, err)
	check.OK(t, store.Relay())
	return store, server.URL(), stop
}

func TestBatchesStagedInMemoryOutlastItsLoss(t *testing.T) {
	t.Parallel()
	ctx, dir := natstest.Context(t), t.TempDir()
	link := filepath.Join(dir, "jetstream/$G/streams/FLEET/batches")
	store, _, stop := hostedStore(ctx, t, dir)
	const rounds, runs = 3, 200
	for round := range rounds {
		var admissions []*bus.Admission
		for i := range runs {
			admissions = append(admissions, store.Admit(ctx, newRun(fmt.Sprint("r", round*runs+i), "s", "default")))
		}
		for _, admission := range admissions {
			_, _, err := admission.Wait(ctx)
			check.OK(t, err)
		}
		staged, err := os.Readlink(link)
		check.OK(t, err)
		info, err := os.Stat(staged)
		check.OK(t, err)
		check.Equal(t, "who may read it", info.Mode().Perm(), 0o700)
		if round == rounds-1 {
			stop()
			_, err = os.Stat(staged)
			check.Equal(t, "it is removed at the end", errors.Is(err, fs.ErrNotExist), true)
		} else {
			check.OK(t, os.Rename(staged, staged+"-gone")) // which the next start sweeps up
		}
	}

	store, _, _ = hostedStore(ctx, t, dir)
	for i := range rounds * runs {
		_, err := store.Run(ctx, "t", fmt.Sprint("r", i))
		check.OK(t, err)
	}
}

func TestAListenerThatJoinsABusyRunHearsEachLaterEvent(t *testing.T) {
	t.Parallel()
	ctx := natstest.Context(t)
	_, url, _ := hostedStore(ctx, t, t.TempDir())
	conn, nc := connect(t, url), plainConn(t, url)
	store, err := bus.OpenStore(ctx, conn)
	check.OK(t, err)
	const runs, steps = 32, 10
	var wg sync.WaitGroup
	for i := range runs {
		wg.Go(func() {
			run := newRun(fmt.Sprint("r", i), fmt.Sprint("s", i), "default")
			live, entry := conn.Live(run, flow.Trace{}), &journal.Entry{}
			step := func(n int) error {
				return store.AppendLive(ctx, bus.KeyOf("t", run.Session), entry.Seq, entry, live, []flow.Event{{Seq: n}})
			}
			err := errors.Join(step(1), step(2))
			events, unsubscribed := nc.SubscribeSync([]string{"fleet.events.t.", "fleet.*.*."}[i%2] + run.ID())
			err = errors.Join(err, unsubscribed, nc.Flush())
			for n := 3; n <= steps && err == nil; n++ {
				if err = step(n); err == nil {
					_, err = events.NextMsgWithContext(ctx)
				}
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}
