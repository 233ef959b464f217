package bus

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/flow"
)

// Search walks the runs of a tenant that may have a query's status, agent and flow. If a final status
// is its only filter, it walks outcomes.
func (c *Catalog) Search(ctx context.Context, s *Store, tenant string, query flow.ListQuery, before uint64) Sightings {
	return func(yield func(*Sighting, error) bool) {
		w := &cardWalk{
			store: s, catalog: c, tenant: tenant, query: query, before: before,
			byOutcome: query.Status.Over() && query.AgentID == "" && query.FlowID == "",
			later:     map[uint64]fate{}, delivered: map[string]uint64{},
		}
		if err := w.walk(ctx, func(sighting *Sighting) bool { return yield(sighting, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

// A cardWalk goes back through a catalog, so it meets a run's outcome and wake-ups before the run.
type cardWalk struct {
	store     *Store
	catalog   *Catalog
	tenant    string
	query     flow.ListQuery
	before    uint64
	byOutcome bool

	// later has what became of the runs that are still to come. It is partial if the walk began
	// below shelves that the catalog lacks.
	later   map[uint64]fate
	partial bool
	// delivered is how far each pool's workers have come through its backlog.
	delivered map[string]uint64
}

type fate uint8

const (
	woken fate = 1 << iota
	endedAsAsked
	endedOtherwise
)

func (w *cardWalk) walk(ctx context.Context, yield func(*Sighting) bool) error {
	info, err := w.store.info(ctx)
	if err != nil {
		return err
	}
	last := info.State.LastSeq
	oldest, err := w.store.next(ctx, runSubject(w.tenant, "*", "*"), 0)
	if oldest == nil {
		return err
	}
	for until := last; until >= oldest.seq; {
		key := shelfKey{info.Created.UnixNano(), w.tenant, (until - 1) / shelfWidth * shelfWidth}
		shelf := w.catalog.kept(key)
		// Above the place to begin, the next shelf has the outcomes of most runs just below it, and the
		// newest have what was written since the page before. The rest must not hold up this page.
		if key.start <= w.before || key.start-w.before < shelfWidth || last-until <= shelfWidth {
			if shelf, err = w.catalog.fill(ctx, w.store, key, until); err != nil {
				return err
			}
		}
		if shelf.until < until && key.start < w.before { // the catalog has come further, though the walk has not
			if !yield(&Sighting{Seq: min(w.before, until+1)}) {
				return nil
			}
			continue
		}
		w.partial = w.partial || shelf.until < until
		for _, card := range slices.Backward(shelf.cards) {
			if sighting, err := w.sight(ctx, card); err != nil || sighting != nil && !yield(sighting) {
				return err
			}
		}
		if until = key.start; until >= oldest.seq && until+1 < w.before && !yield(&Sighting{Seq: until + 1}) {
			return nil
		}
	}
	return nil
}

// sight reads a card's message if it may be a match, and is still there.
func (w *cardWalk) sight(ctx context.Context, card card) (*Sighting, error) {
	if promising, err := w.promising(ctx, card); !promising {
		return nil, err
	}
	prefix, decode := runPrefix, w.store.sightRun
	if w.byOutcome {
		prefix, decode = donePrefix, w.store.sightOutcome
	}
	m, err := w.store.get(ctx, getRequest{Seq: card.seq})
	if m == nil || !strings.HasPrefix(m.subject, prefix+w.tenant+".") { // a restore reuses sequences
		return nil, err
	}
	return decode(ctx, m)
}

func (w *cardWalk) promising(ctx context.Context, card card) (bool, error) {
	q, facts := w.query, card.facts.Value()
	switch {
	case w.byOutcome:
		return card.seq < w.before && facts.status == q.Status, nil
	case facts.pool == "":
		w.note(card.run, facts.status)
		return false, nil
	}
	fate := w.later[card.run]
	delete(w.later, card.run)
	switch {
	case card.seq >= w.before, q.AgentID != "" && q.AgentID != facts.agent, q.FlowID != "" && q.FlowID != facts.flow:
		return false, nil
	case q.Status == "", fate&endedAsAsked != 0:
		return true, nil
	case fate&endedOtherwise != 0:
		return false, nil
	case q.Status.Over():
		return w.partial, nil
	case q.Status == flow.StatusQueued, w.partial, fate == woken:
		return true, nil
	}
	// Any other run is queued until a worker has been handed it.
	delivered, err := w.deliveredIn(ctx, facts.pool)
	return err == nil && card.seq <= delivered, err
}

func (w *cardWalk) note(run uint64, status flow.Status) {
	switch {
	case w.query.Status == "":
	case status == "":
		w.later[run] |= woken
	case status == w.query.Status:
		w.later[run] |= endedAsAsked
	default:
		w.later[run] |= endedOtherwise
	}
}

func (w *cardWalk) deliveredIn(ctx context.Context, pool string) (uint64, error) {
	if _, known := w.delivered[pool]; !known {
		switch consumer, err := w.store.stream.Consumer(ctx, string(queueOf(pool, w.tenant))); {
		case errors.Is(err, jetstream.ErrConsumerNotFound):
			w.delivered[pool] = Latest
		case err != nil:
			return 0, err
		default:
			w.delivered[pool] = consumer.CachedInfo().Delivered.Stream
		}
	}
	return w.delivered[pool], nil
}
