package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// A reading turns a journal into pages of items. It has folded the entries up to seq into state.
type reading[S any, T bus.Clipper[T]] struct {
	state S
	seq   uint64
	// rest are the items of those entries that no page has taken.
	rest []T
	// over means that no later entry counts.
	over bool
}

// fill folds entries until the page is full or the journal ends at until.
func (r *reading[S, T]) fill(ctx context.Context, page *bus.Page[T], store *bus.Store, session bus.SessionKey, until uint64, fold func(*journal.Entry)) error {
	if r.handOver(page); page.Full || r.over {
		return nil
	}
	for entry, err := range store.Journal(ctx, session, r.seq, until) {
		if err != nil {
			return err
		}
		fold(entry)
		r.seq = entry.Seq
		if r.handOver(page); page.Full || r.over {
			break
		}
	}
	return nil
}

func (r *reading[S, T]) handOver(page *bus.Page[T]) {
	for len(r.rest) > 0 && page.Add(r.rest[0]) {
		r.rest = r.rest[1:]
	}
}

// A bookmark is what the query for a reading's next page will say.
type bookmark struct {
	session bus.SessionKey
	// run is where the run is in the store, since an id can be used again.
	run   uint64
	after int
}

// shelf keeps readings between pages, for a moment. Without it each page would fold all those before it again.
type shelf[S any, T bus.Clipper[T]] struct {
	mu       sync.Mutex
	readings map[bookmark]shelved[S, T]
}

type shelved[S any, T bus.Clipper[T]] struct {
	*reading[S, T]
	expiry *time.Timer
}

func (s *shelf[S, T]) keep(at bookmark, r *reading[S, T]) {
	const keepFor, maxReadings = 5 * time.Second, 16
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, kept := s.readings[at]; kept || len(s.readings) >= maxReadings {
		return
	}
	if s.readings == nil {
		s.readings = map[bookmark]shelved[S, T]{}
	}
	s.readings[at] = shelved[S, T]{r, time.AfterFunc(keepFor, func() { s.remove(at) })}
}

// take returns the reading that stopped at a bookmark. If there is none, or its session has been erased, it returns fresh.
func (s *shelf[S, T]) take(ctx context.Context, store *bus.Store, at bookmark, fresh *reading[S, T]) *reading[S, T] {
	if r := s.remove(at); r != nil {
		if stored, _ := store.HasEntry(ctx, at.session, r.seq); stored { // a fresh reading meets any error again
			return r
		}
	}
	return fresh
}

func (s *shelf[S, T]) remove(at bookmark) *reading[S, T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept, ok := s.readings[at]
	if ok {
		kept.expiry.Stop()
		delete(s.readings, at)
	}
	return kept.reading
}
