package bus

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/sourcegraph/conc/pool"
)

// Every removal names sequences that were read before. So it can be repeated, any number of
// coordinators can do it at once, and it never takes what was written meanwhile.

// removalsAtOnce keeps the server busy, without holding up the reads that share its API's queue.
const removalsAtOnce = 4

// The server's answers to the removal of a message that it cannot remove, or no longer has.
const (
	codeNotDeleted jetstream.ErrorCode = 10057
	codeNoSequence jetstream.ErrorCode = 10043
)

func (s *Store) beforeRemoving(ctx context.Context) {
	if s.BeforeRemoving != nil {
		s.BeforeRemoving(ctx)
	}
}

// purge removes the messages on a subject up to and including until, for the price of one sync.
func (s *Store) purge(ctx context.Context, subject string, until uint64) error {
	if until == 0 {
		return nil
	}
	_, err := s.askLeader(ctx, "PURGE", jetstream.StreamPurgeRequest{Subject: subject, Sequence: until + 1})
	return err
}

// remove removes one message. To overwrite it as well, the server rewrites its file, of up to 8 MB.
func (s *Store) remove(ctx context.Context, seq uint64, overwrite bool) error {
	reply, err := s.askLeader(ctx, "MSG.DELETE", struct {
		Seq     uint64 `json:"seq"`
		NoErase bool   `json:"no_erase"`
	}{seq, !overwrite})
	if hasCode(err, codeNoSequence) || hasCode(err, codeNotDeleted) && strings.Contains(reply.Error.Description, "no message found") {
		return nil
	}
	return err
}

// shred overwrites and removes the messages on a subject up to and including until, but for those to spare.
func (s *Store) shred(ctx context.Context, subject string, until uint64, spare func(*message) bool) error {
	for m, err := range s.scan(ctx, subject, 0, until) {
		if err == nil && (spare == nil || !spare(m)) {
			err = s.remove(ctx, m.seq, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A sieve sorts the messages on a subject, oldest first, into those that stay and those that go.
// A purge can take only what comes before the first that stays. The rest cost a sync each.
type sieve struct {
	subject    string
	prefix     uint64
	kept       bool
	stragglers []uint64
}

func (v *sieve) add(m *message, goes bool) {
	switch {
	case !goes:
		v.kept = true
	case v.kept:
		v.stragglers = append(v.stragglers, m.seq)
	default:
		v.prefix = m.seq
	}
}

func (s *Store) drop(ctx context.Context, v *sieve) error {
	if err := s.purge(ctx, v.subject, v.prefix); err != nil {
		return err
	}
	return each(ctx, len(v.stragglers), removalsAtOnce, func(ctx context.Context, i int) error { return s.remove(ctx, v.stragglers[i], false) })
}

// prices are the shortest times that a purge and the removal of one message have taken. A purge of
// several messages makes the server count every queue again. That is quick while they are short,
// but reads all the store's runs for a queue that no worker serves.
type prices struct {
	mu                    sync.Mutex
	purgeTook, removeTook time.Duration
}

func (p *prices) time(best *time.Duration, do func() error) error {
	start := time.Now()
	err := do()
	p.mu.Lock()
	defer p.mu.Unlock()
	if took := time.Since(start); *best == 0 || took < *best {
		*best = took
	}
	return err
}

// removalsPerPurge is 0 until a purge has been timed, and then generous until a removal has.
func (p *prices) removalsPerPurge() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int(p.purgeTook / cmp.Or(p.removeTook, 100*time.Microsecond))
}

// clear removes the messages on a subject up to and including until, in whichever way is cheaper.
func (w *sweep) clear(ctx context.Context, subject string, until uint64) error {
	purge := func() error { return w.time(&w.purgeTook, func() error { return w.purge(ctx, subject, until) }) }
	most := w.removalsPerPurge()
	if most < 3 { // as a session has at least so many entries
		return purge()
	}
	var seqs []uint64
	for m, err := range w.scan(ctx, subject, 0, until) {
		if err != nil {
			return err
		}
		if seqs = append(seqs, m.seq); len(seqs) > most {
			return purge()
		}
	}
	for _, seq := range seqs {
		if err := w.time(&w.removeTook, func() error { return w.remove(ctx, seq, false) }); err != nil {
			return err
		}
	}
	return nil
}

// each does n things, a few at a time, until one fails.
func each(ctx context.Context, n, atOnce int, do func(ctx context.Context, i int) error) error {
	tasks := pool.New().WithMaxGoroutines(atOnce).WithContext(ctx).WithCancelOnError().WithFirstError()
	for i := range n {
		tasks.Go(func(ctx context.Context) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i)
		})
	}
	return tasks.Wait()
}
