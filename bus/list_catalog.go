package bus

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"unique"

	"github.com/flowfleet/flowfleet/flow"
)

const (
	// shelfWidth is how many of the store's sequences one shelf covers.
	shelfWidth = 1 << 14
	// maxCards is 48 MiB of them, which is about a million runs. A shelf itself weighs shelfWeight.
	maxCards, shelfWeight = 2 << 20, 8
	// A fill stops after maxFillBytes of runs or of outcomes, so that large ones cannot outlast a call.
	maxFillBytes, usualPieceBytes = 8 << 20, 512 << 10
)

// A Catalog remembers a little of each run and outcome that a search has passed, so that the next
// search reads only its matches and what is new. Nothing feeds it as runs are written. Its cards are
// only leads: their messages may have been removed since. The zero value is ready for use.
type Catalog struct {
	// reading lets one search at a time read the store, so that those which come together share the work.
	reading sync.Mutex

	mu      sync.Mutex
	shelves map[shelfKey]shelf
	weight  int
}

type shelfKey struct {
	// created tells a store from one that has taken its place.
	created int64
	tenant  string
	// start is the sequence before the shelf's first.
	start uint64
}

// A shelf has the cards up to the sequence until, in order. They never change, so searches share them.
type shelf struct {
	until uint64
	cards []card
}

// A card stands for a run, its outcome or a later wake-up.
type card struct {
	seq uint64
	// run is a hash of the run's id.
	run   uint64
	facts unique.Handle[facts]
}

// facts are what a search goes by. A run has a pool, an outcome has a status, and a wake-up has neither.
type facts struct {
	agent, flow, pool string
	status            flow.Status
}

var cardSeed = maphash.MakeSeed()

func (c *Catalog) kept(key shelfKey) shelf {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept, ok := c.shelves[key]; ok {
		return kept
	}
	return shelf{until: key.start}
}

// keep makes room by dropping the oldest shelves, which searches reach last. Those that are not
// full go last, or one that takes several fills might never be.
func (c *Catalog) keep(key shelfKey, filled shelf) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shelves == nil {
		c.shelves = map[shelfKey]shelf{}
	}
	if earlier, ok := c.shelves[key]; ok {
		c.weight -= len(earlier.cards) + shelfWeight
	}
	c.shelves[key] = filled
	for c.weight += len(filled.cards) + shelfWeight; c.weight > maxCards; {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(c.shelves)), func(a, b shelfKey) int {
			return cmp.Or(cmp.Compare(c.lack(a), c.lack(b)), cmp.Compare(a.created, b.created), cmp.Compare(a.start, b.start))
		})
		c.weight -= len(c.shelves[oldest].cards) + shelfWeight
		delete(c.shelves, oldest)
	}
}

func (c *Catalog) lack(key shelfKey) uint64 { return key.start + shelfWidth - c.shelves[key].until }

// fill returns a shelf that reaches until, or else further than it did before.
func (c *Catalog) fill(ctx context.Context, s *Store, key shelfKey, until uint64) (shelf, error) {
	if kept := c.kept(key); kept.until >= until {
		return kept, nil
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	kept := c.kept(key)
	if kept.until >= until {
		return kept, nil
	}
	var added []card
	for _, source := range []struct {
		subject string
		read    func(context.Context, *message) (*facts, error)
	}{
		{runSubject(key.tenant, "*", "*"), s.runFacts},
		{doneSubject(key.tenant, "*"), s.outcomeFacts},
		{resumeSubject(key.tenant, "*", "*"), wakeupFacts},
		{wakeSubject(key.tenant, "*", "*"), wakeupFacts},
	} {
		size := 0
		for m, err := range s.scan(ctx, source.subject, kept.until, until) {
			if err != nil {
				return shelf{}, err
			}
			if found, err := source.read(ctx, m); err != nil {
				return shelf{}, err
			} else if found != nil {
				added = append(added, card{m.seq, maphash.String(cardSeed, token(m.subject, 3)), unique.Make(*found)})
			}
			if size += len(m.data) + m.pieces*usualPieceBytes; size > maxFillBytes {
				until = m.seq
				break
			}
		}
	}
	added = slices.DeleteFunc(added, func(c card) bool { return c.seq > until })
	slices.SortFunc(added, func(a, b card) int { return cmp.Compare(a.seq, b.seq) })
	filled := shelf{until, slices.Concat(kept.cards, added)}
	c.keep(key, filled)
	return filled, nil
}

func (s *Store) runFacts(ctx context.Context, m *message) (*facts, error) {
	sighting, err := s.sightRun(ctx, m)
	if sighting == nil || err != nil {
		return nil, err
	}
	run := sighting.Run
	return &facts{agent: run.Agent.ID, flow: run.Flow.ID, pool: token(m.subject, 4)}, nil
}

func (s *Store) outcomeFacts(ctx context.Context, m *message) (*facts, error) {
	done, err := s.decodeDone(ctx, m)
	if done == nil || err != nil {
		return nil, err
	}
	return &facts{status: done.Outcome.Status}, nil
}

func wakeupFacts(context.Context, *message) (*facts, error) { return &facts{}, nil }
