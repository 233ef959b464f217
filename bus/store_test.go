package bus_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
)

func connect(t *testing.T, url string) *bus.Conn {
	t.Helper()
	conn, err := bus.Connect(url, natstest.Log(t))
	check.OK(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func plainConn(t *testing.T, url string) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(url)
	check.OK(t, err)
	t.Cleanup(nc.Close)
	return nc
}

// newStore returns a store that commits for every connection to its server.
func newStore(t *testing.T) (ctx context.Context, store *bus.Store, url string) {
	t.Helper()
	t.Parallel()
	ctx, url = natstest.Context(t), natstest.Start(t)
	store, err := bus.CreateStore(ctx, connect(t, url), bus.StoreConfig{})
	check.OK(t, err)
	check.OK(t, store.Relay())
	return ctx, store, url
}

func newRun(id, session, pool string) *flow.Run {
	return &flow.Run{Tenant: "t", Request: flow.Request{RunID: id, Session: session}, Session: session, Flow: flow.Spec{Pool: pool}}
}

// Enough writers race that they share batches, which one stale fence must not spoil for the rest.
func TestOneWriterWinsEachFence(t *testing.T) {
	ctx, central, url := newStore(t)
	relayed, err := bus.OpenStore(ctx, connect(t, url))
	check.OK(t, err)
	const sessions, appends = 40, 10
	var wg sync.WaitGroup
	var won [sessions][appends]atomic.Uint64
	for i := range sessions {
		for _, store := range []*bus.Store{central, relayed} {
			wg.Go(func() {
				key := bus.KeyOf("t", fmt.Sprint(i))
				for {
					head, err := store.Head(ctx, key)
					if err != nil || head.Place == appends {
						return
					}
					entry := &journal.Entry{Place: head.Place + 1}
					if err := store.Append(ctx, key, head.Seq, entry); err == nil && won[i][head.Place].Swap(entry.Seq) != 0 {
						t.Errorf("two writers won append %d of session %d", head.Place, i)
					}
				}
			})
		}
	}
	wg.Wait()
	for i := range sessions {
		n := 0
		for entry, err := range central.Journal(ctx, bus.KeyOf("t", fmt.Sprint(i)), 0, bus.Latest) {
			check.OK(t, err)
			check.Equal(t, "the sequence that the winner was told", won[i][n].Load(), entry.Seq)
			n++
		}
		check.Equal(t, "entries", n, appends)
	}
}

func TestARunIDIsTakenOnceInAnyPoolEvenWithinABatch(t *testing.T) {
	ctx, store, _ := newStore(t)
	var admissions []*bus.Admission
	for i := range 300 {
		admissions = append(admissions, store.Admit(ctx, newRun(fmt.Sprint("r", i%100), "s", fmt.Sprint("pool", i/200))))
	}
	var lastPlace uint64
	for i, admission := range admissions {
		run, duplicate, err := admission.Wait(ctx)
		check.OK(t, err)
		check.Equal(t, "duplicate", duplicate, i >= 100)
		check.Equal(t, "the pool", run.Flow.Pool, "pool0")
		place, err := store.Place(ctx, run)
		check.OK(t, err)
		check.Equal(t, "the place follows the order of admission", place > lastPlace, i%100 != 0 || i == 0)
		lastPlace = place
	}
}

func TestAWriteWhoseAnswerWasLostIsNotMistakenForARival(t *testing.T) {
	ctx, store, _ := newStore(t)
	key, ours := bus.KeyOf("t", "s"), &journal.Entry{Holder: "us"}
	store.FalsifyNextAnswer(bus.ErrTransient)
	check.OK(t, store.Append(ctx, key, 0, ours))
	check.Equal(t, "the sequence", ours.Seq, 1)

	store.FalsifyNextAnswer(bus.ErrTransient)
	err := store.Append(ctx, key, 0, &journal.Entry{Holder: "a rival"})
	check.Equal(t, "the rival is fenced", errors.Is(err, bus.ErrFenced), true)

	// The first write is sent again after a successor has gone on from it.
	check.OK(t, store.Append(ctx, key, ours.Seq, &journal.Entry{Holder: "a successor"}))
	store.FalsifyNextAnswer(bus.ErrTransient)
	check.Equal(t, "the deposed writer is fenced", errors.Is(store.Append(ctx, key, 0, ours), bus.ErrFenced), true)
}

func TestLargeWritesThatOverlapAreRelayedWhole(t *testing.T) {
	ctx, central, url := newStore(t)
	relayed, err := bus.OpenStore(ctx, connect(t, url))
	check.OK(t, err)
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			key, entry := bus.KeyOf("t", fmt.Sprint(i)), &journal.Entry{Run: strings.Repeat("r", 1<<20-i*20_000)}
			err := relayed.Append(ctx, key, 0, entry)
			if head, unread := central.Head(ctx, key); err != nil || unread != nil || head.Run != entry.Run {
				t.Errorf("entry %d was not stored: %v, %v", i, err, unread)
			}
		})
	}
	wg.Wait()
}

func TestTheFeedIsTheSameFarFromTheStoresEnd(t *testing.T) {
	ctx, store, _ := newStore(t)
	var want, got []string
	for i := range 5 {
		done := &journal.Done{Outcome: flow.Outcome{RunID: fmt.Sprint("r", i), FinalText: strings.Repeat("x", i*300_000)}}
		check.OK(t, errors.Join(store.PutDone(ctx, "t", done), store.PutDone(ctx, "other", &journal.Done{Outcome: done.Outcome})))
		want = append(want, fmt.Sprint(done.Seq, done.Outcome.RunID, len(done.Outcome.FinalText)))
	}
	store.AssumeHuge()
	for done, err := range store.Feed(ctx, "t", 0) {
		check.OK(t, err)
		got = append(got, fmt.Sprint(done.Seq, done.Outcome.RunID, len(done.Outcome.FinalText)))
	}
	check.Equal(t, "the feed", got, want)
}

func TestAValueLargerThanAMessageIsStoredWhole(t *testing.T) {
	ctx, store, _ := newStore(t)
	key := bus.KeyOf("t", "s")
	entry := &journal.Entry{Records: []journal.Record{{Input: flow.Prompt(strings.Repeat("0123456", 500_000))}}}
	check.OK(t, store.Append(ctx, key, 0, entry))
	check.OK(t, store.Append(ctx, key, entry.Seq, entry)) // its pieces are there already
	n := 0
	for got, err := range store.Journal(ctx, key, 0, bus.Latest) {
		check.OK(t, err)
		check.Equal(t, "the records are whole", got.Records[0].Input[0].Content.String() == entry.Records[0].Input[0].Content.String(), true)
		n++
	}
	check.Equal(t, "entries", n, 2)
}

func TestRunsAreListedNewestFirstHoweverTheyAreSpread(t *testing.T) {
	ctx, store, _ := newStore(t)
	var want []string
	var admissions []*bus.Admission
	for i := range 900 {
		run := newRun(fmt.Sprint("r", i), "s", "default")
		if i < 150 || i == 400 || i == 899 {
			want = append(want, run.ID())
		} else {
			run.Tenant = "other"
		}
		admissions = append(admissions, store.Admit(ctx, run))
	}
	for _, admission := range admissions {
		_, _, err := admission.Wait(ctx)
		check.OK(t, err)
	}
	slices.Reverse(want)
	for _, limit := range []int{1, 7, 500} {
		var got []string
		for before := uint64(bus.Latest); before > 0; {
			runs, err := store.RunsBefore(ctx, "t", before, limit)
			check.OK(t, err)
			before = 0
			for _, run := range runs {
				got, before = append(got, run.ID()), run.Seq
			}
		}
		check.Equal(t, "the runs", got, want)
	}
}

func TestAStoreThatDoesNotFitIsRefused(t *testing.T) {
	ctx, _, url := newStore(t)
	_, err := bus.CreateStore(ctx, connect(t, url), bus.StoreConfig{Replicas: 3})
	check.Contains(t, fmt.Sprint(err), "has 1 replicas, not 3")

	js, err := jetstream.New(plainConn(t, url))
	check.OK(t, err)
	stream, err := js.Stream(ctx, "FLEET")
	check.OK(t, err)
	cfg := stream.CachedInfo().Config
	cfg.Metadata["flowfleet.format"] = "2"
	_, err = js.UpdateStream(ctx, cfg)
	check.OK(t, err)
	_, err = bus.OpenStore(ctx, connect(t, url))
	check.Contains(t, fmt.Sprint(err), `has the format "2"`)

	check.OK(t, js.DeleteStream(ctx, "FLEET"))
	_, err = bus.CreateStore(ctx, connect(t, url), bus.StoreConfig{Replicas: 3})
	check.Contains(t, fmt.Sprint(err), "needs a NATS cluster")
}
