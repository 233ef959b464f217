package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/sourcegraph/conc/pool"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/embedded"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
)

// A history writes runs as a coordinator and a worker would.
type history struct {
	t     testing.TB
	ctx   context.Context
	store *bus.Store
}

func (h history) accept(run *flow.Run) *flow.Run {
	_, duplicate, err := h.store.Admit(h.ctx, run).Wait(h.ctx)
	check.OK(h.t, err)
	check.Equal(h.t, "duplicate", duplicate, false)
	return run
}

func (h history) step(run *flow.Run, open bool) {
	key := bus.KeyOf(run.Tenant, run.Session)
	place, err := h.store.Place(h.ctx, run)
	check.OK(h.t, err)
	head, err := h.store.Head(h.ctx, key)
	check.OK(h.t, err)
	check.OK(h.t, h.store.Append(h.ctx, key, head.Seq, &journal.Entry{Run: run.ID(), Place: place, Open: open, Base: head.Base}))
}

func outcomeOf(run *flow.Run) *journal.Done {
	return &journal.Done{Outcome: flow.Outcome{RunID: run.ID(), Session: run.Session}, Wakeup: run.Seq}
}

// play takes a run through its life, with one of everything.
func (h history) play(run *flow.Run) *flow.Run {
	h.step(h.accept(run), true)
	_, err := h.store.Blobs(run.Tenant, run.Session).Put(h.ctx, []byte(run.ID()))
	check.OK(h.t, err)
	_, err = h.store.Cancel(h.ctx, run.Tenant, run.ID())
	check.OK(h.t, errors.Join(err, h.store.Wake(h.ctx, run)))
	h.step(run, false)
	check.OK(h.t, h.store.PutDone(h.ctx, run.Tenant, outcomeOf(run)))
	return run
}

func (h history) expire(retention time.Duration) int {
	n, err := h.store.Expire(h.ctx, "t", retention)
	check.OK(h.t, err)
	return n
}

func (h history) over(run *flow.Run) bool {
	done, err := h.store.Done(h.ctx, run.Tenant, run.ID())
	check.OK(h.t, err)
	return done != nil
}

func founding(id string) *flow.Run {
	run := newRun(id, "", "default")
	run.Session = "run:" + id + ":x"
	return run
}

// census counts the stored messages of each kind, such as run or log.
func census(ctx context.Context, t *testing.T, url string) map[string]uint64 {
	t.Helper()
	js, err := jetstream.New(plainConn(t, url))
	check.OK(t, err)
	stream, err := js.Stream(ctx, "FLEET")
	check.OK(t, err)
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	check.OK(t, err)
	counts := map[string]uint64{}
	for subject, n := range info.State.Subjects {
		counts[strings.Split(subject, ".")[1]] += n
	}
	return counts
}

func TestExpiryTakesWhatIsOverAndNothingElse(t *testing.T) {
	ctx, store, url := newStore(t)
	h := history{t, ctx, store}
	h.play(founding("before"))
	parent := h.accept(founding("parent"))
	h.step(parent, true)
	child := founding("child")
	child.Parent = &flow.Parent{RunID: "parent"}
	h.play(child)
	h.play(newRun("said", "chat", "default"))
	queued := h.accept(newRun("queued", "chat", "default"))
	// These lie behind what is live, where no purge of a whole kind can reach.
	h.play(founding("behind"))
	h.play(newRun("one", "idle", "default"))
	h.play(newRun("two", "idle", "default"))
	other := founding("other")
	other.Tenant = "u"
	h.play(other)
	others := map[string]uint64{"run": 1, "log": 2, "blob": 1, "signal": 1, "resume": 1, "done": 1}

	check.Equal(t, "runs expired within the hour", h.expire(time.Hour), 0)
	check.Equal(t, "runs expired", h.expire(0), 5)
	check.Equal(t, "the subagent's outcome is kept", h.over(child), true)
	check.Equal(t, "what is left", census(ctx, t, url), map[string]uint64{
		"run": 1 + 3, "done": 1 + 1, "signal": 1 + 1, "resume": 1 + 1, "inbox": 2, "blob": 1 + 2,
		"log": 2 + 1 + 2 + 2 + 1, // with the blank entry of the first, which has yet to age
	})

	for _, run := range []*flow.Run{parent, queued} {
		h.step(run, false)
		check.OK(t, store.PutDone(ctx, "t", outcomeOf(run)))
	}
	check.Equal(t, "runs expired later", h.expire(0), 3)
	h.expire(0)
	check.Equal(t, "what is left in the end", census(ctx, t, url), others)

	_, err := store.Place(ctx, queued)
	check.Equal(t, "a worker that still has the run finds it gone", flow.HasCode(err, flow.CodeUnknownRun), true)
}

func TestASessionIsKeptForTheRunThatItWasMadeUpFor(t *testing.T) {
	ctx, store, _ := newStore(t)
	h, founder := history{t, ctx, store}, founding("founder")
	file, err := store.Blobs("t", founder.Session).Attach(ctx, "founder", []byte("file"))
	check.OK(t, err)
	h.accept(founder)
	cancelled := h.accept(newRun("cancelled", founder.Session, "default"))
	check.OK(t, store.PutDone(ctx, "t", outcomeOf(cancelled)))
	check.Equal(t, "runs expired", h.expire(0), 1)
	_, err = store.Blobs("t", founder.Session).Get(ctx, file)
	check.OK(t, err)
}

func TestExpiryTakesWhatARefusedSubmitLeft(t *testing.T) {
	ctx, store, url := newStore(t)
	h := history{t, ctx, store}
	h.play(founding("taken"))
	_, duplicate, err := store.Admit(ctx, newRun("taken", "never", "default")).Wait(ctx)
	check.OK(t, err)
	check.Equal(t, "duplicate", duplicate, true)
	queued := h.accept(newRun("queued", "unbegun", "default"))
	place, err := store.Place(ctx, queued)
	check.OK(t, err)

	h.expire(0)
	h.expire(0)
	check.Equal(t, "what is left", census(ctx, t, url), map[string]uint64{"run": 1, "inbox": 1})
	kept, err := store.Place(ctx, queued)
	check.OK(t, err)
	check.Equal(t, "the place of the queued run", kept, place)
}

func TestAnErasureFencesWhoeverComesLate(t *testing.T) {
	ctx, store, url := newStore(t)
	h, key := history{t, ctx, store}, bus.KeyOf("t", "chat")
	old := h.play(newRun("old", "chat", "default"))
	head, err := store.Head(ctx, key)
	check.OK(t, err)
	stale := &bus.Erasure{Session: key, After: head.Seq - 1, Place: head.Place}
	check.Equal(t, "an erasure behind the journal is fenced", errors.Is(store.BeginErasure(ctx, stale), bus.ErrFenced), true)

	// A submit has stored its file, and stores its run only after the erasure has begun.
	blobs := store.Blobs("t", "chat")
	file, err := blobs.Attach(ctx, "racer", []byte("file"))
	check.OK(t, err)
	check.OK(t, store.BeginErasure(ctx, &bus.Erasure{Session: key, After: head.Seq, Place: head.Place}))
	racer := h.accept(newRun("racer", "chat", "default"))
	h.step(racer, true)
	again, err := blobs.Put(ctx, []byte("old"))
	check.OK(t, err)

	finished := 0
	for erasure, err := range store.Erasures(ctx) { // as any coordinator would find it
		check.OK(t, errors.Join(err, store.ConfirmErasure(ctx, erasure), store.FinishErasure(ctx, erasure), store.FinishErasure(ctx, erasure)))
		finished++
	}
	check.Equal(t, "erasures", finished, 1)
	for ref, want := range map[string]string{file: "file", again: "old"} {
		data, err := blobs.Get(ctx, ref)
		check.OK(t, err)
		check.Equal(t, "a blob of the racing run", string(data), want)
	}
	check.Equal(t, "what is left", census(ctx, t, url), map[string]uint64{"run": 1, "inbox": 1, "log": 2, "blob": 2, "resume": 1, "done": 1})

	for _, err := range []error{store.Append(ctx, key, 0, &journal.Entry{}), store.Append(ctx, key, head.Seq, &journal.Entry{}), store.PutDone(ctx, "t", outcomeOf(old))} {
		check.Equal(t, "a thawed worker is fenced", errors.Is(err, bus.ErrFenced), true)
	}
	reused := h.accept(founding("old"))
	check.Equal(t, "its outcome is fenced from a run that has the id now", errors.Is(store.PutDone(ctx, "t", outcomeOf(old)), bus.ErrFenced), true)
	check.Equal(t, "over before its outcome", h.over(reused), false)
	check.OK(t, store.PutDone(ctx, "t", outcomeOf(reused)))
	check.Equal(t, "over after its outcome", h.over(reused), true)
}

func TestUploadsExpire(t *testing.T) {
	ctx, store, url := newStore(t)
	blob, err := store.Uploads("t").Put(ctx, flow.BlobChunk{Data: []byte("x")}, 1)
	check.OK(t, errors.Join(err, store.ExpireUploads(ctx, time.Hour)))
	_, err = store.Uploads("t").Get(ctx, blob.Ref)
	check.OK(t, errors.Join(err, store.ExpireUploads(ctx, 0)))
	check.Equal(t, "kinds left", slices.Collect(maps.Keys(census(ctx, t, url))), nil)
}

func TestTheLimitOfALoneServerIsFound(t *testing.T) {
	t.Parallel()
	const limit = 50 << 20
	ns, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, JetStreamMaxStore: limit, StoreDir: t.TempDir(), NoSigs: true})
	check.OK(t, err)
	ns.Start()
	t.Cleanup(ns.Shutdown)
	check.Equal(t, "ready", ns.ReadyForConnections(time.Minute), true)
	ctx := natstest.Context(t)
	store, err := bus.CreateStore(ctx, connect(t, ns.ClientURL()), bus.StoreConfig{})
	check.OK(t, err)
	found, err := store.ServerLimit(ctx)
	check.OK(t, err)
	_, err = store.Blobs("t", "s").Put(ctx, make([]byte, 1000))
	check.OK(t, err)
	_, rooms, err := store.Rooms(ctx, found)
	check.OK(t, err)
	if len(rooms) != 1 || rooms[0].Used < 1000 || rooms[0].Limit > limit || rooms[0].Limit < limit*98/100 {
		t.Errorf("found %+v, want one limit just under %d", rooms, limit)
	}
}

func benchStore(b *testing.B) history {
	b.Helper()
	log := slog.New(slog.DiscardHandler)
	ns, err := embedded.Start(embedded.Config{Dir: b.TempDir(), Log: log})
	check.OK(b, err)
	b.Cleanup(func() { check.OK(b, ns.Close()) })
	conn, err := bus.Connect("", log, ns.InProcess())
	check.OK(b, err)
	b.Cleanup(conn.Close)
	store, err := bus.CreateStore(b.Context(), conn, bus.StoreConfig{Tenants: map[string]flow.Tenant{"t": {}}, Pools: []string{"idle"}})
	check.OK(b, err)
	check.OK(b, store.Relay())
	return history{b, b.Context(), store}
}

// BenchmarkExpire removes runs of ten entries each, with and without an older one that is live.
func BenchmarkExpire(b *testing.B) {
	for _, live := range []bool{false, true} {
		b.Run("live="+strconv.FormatBool(live), func(b *testing.B) {
			h := benchStore(b)
			if live {
				h.step(h.accept(founding("live")), true)
			}
			writers := pool.New().WithMaxGoroutines(256)
			for i := range b.N {
				writers.Go(func() {
					run := h.accept(founding(strconv.Itoa(i)))
					entry := &journal.Entry{Run: run.ID(), Place: run.Seq, Holder: strings.Repeat("x", 300)}
					for range 10 {
						check.OK(b, h.store.Append(h.ctx, bus.KeyOf("t", run.Session), entry.Seq, entry))
					}
					check.OK(b, h.store.PutDone(h.ctx, "t", outcomeOf(run)))
				})
			}
			writers.Wait()
			b.ResetTimer()
			check.Equal(b, "expired", h.expire(0), b.N)
		})
	}
}

func BenchmarkBlobs(b *testing.B) {
	h, data := benchStore(b), make([]byte, 32<<20)
	b.SetBytes(int64(len(data)))
	for i := 0; b.Loop(); i++ {
		blobs := h.store.Blobs("t", strconv.Itoa(i))
		ref, err := blobs.Put(h.ctx, data)
		check.OK(b, err)
		_, err = blobs.Get(h.ctx, ref)
		check.OK(b, err)
	}
}
