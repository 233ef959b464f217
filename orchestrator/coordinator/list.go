package coordinator

import (
	"cmp"
	"context"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	defaultListLimit = 50
	// A call looks for matches for searchTime, and then replies with those that it has.
	searchTime = time.Second
	// A row has this much of its run's input, or more if the query names the run.
	listedInputBytes, namedInputBytes = 160, 32 << 10
	// founderSeq stands for the place of a session's founder, which comes before its inbox.
	founderSeq = 1
)

// A search fills one page of a list.
type search struct {
	*Coordinator
	tenant string
	query  flow.ListQuery

	page *bus.Page[flow.RunSummary]
	// next is where the page ends, and more says that the walk does not.
	next uint64
	more bool
}

func (c *Coordinator) list(ctx context.Context, call *bus.Call, q flow.ListQuery) error {
	if err := q.Validate(); err != nil {
		return err
	}
	q.Limit = cmp.Or(q.Limit, defaultListLimit)
	s := &search{Coordinator: c, tenant: call.Tenant, query: q, page: bus.NewPage[flow.RunSummary](call), next: q.After}
	fill := s.sift
	if q == (flow.ListQuery{After: q.After, Limit: q.Limit}) {
		fill = s.latest
	}
	if err := fill(ctx); err != nil {
		return err
	}
	call.Reply(flow.ListPage{Runs: s.page.Items, Next: s.next, More: s.more})
	return nil
}

// latest fills the page where there is no filter. The one run too many shows that there are more.
func (s *search) latest(ctx context.Context) error {
	runs, err := s.store.RunsBefore(ctx, s.tenant, cmp.Or(s.query.After, bus.Latest), s.query.Limit+1)
	if err != nil {
		return err
	}
	batch := make([]*bus.Sighting, len(runs))
	for i, run := range runs {
		batch[i] = &bus.Sighting{Seq: run.Seq, Run: run}
	}
	return s.take(ctx, batch)
}

// sift fills the page with the matches that it finds in time.
func (s *search) sift(ctx context.Context) error {
	var batch []*bus.Sighting
	start, reached := time.Now(), s.next
	for sighting, err := range s.walk(ctx) {
		if err != nil {
			return err
		}
		if reached = sighting.Seq; s.promising(sighting) {
			batch = append(batch, sighting)
		}
		if len(batch) > min(s.query.Limit, defaultListLimit) {
			if err := s.take(ctx, batch); err != nil || s.page.Full {
				return err
			}
			batch = batch[:0]
		}
		if s.more = reached > founderSeq && time.Since(start) > searchTime; s.more {
			break
		}
	}
	err := s.take(ctx, batch)
	if !s.page.Full {
		s.next = reached
	}
	return err
}

// walk picks the part of the store in which the fewest sightings are in vain.
func (s *search) walk(ctx context.Context) bus.Sightings {
	q, before := s.query, cmp.Or(s.query.After, bus.Latest)
	switch {
	case q.RunID != "":
		return only(q.RunID, before)
	case q.Session != "":
		return func(yield func(*bus.Sighting, error) bool) {
			for entry, err := range s.store.WalkInbox(ctx, bus.KeyOf(s.tenant, q.Session), before) {
				if !yield(entry, err) {
					return
				}
			}
			if founder, ok := flow.Founder(q.Session); ok {
				only(founder, before)(yield)
			}
		}
	default:
		return s.catalog.Search(ctx, s.store, s.tenant, q, before)
	}
}

func only(runID string, before uint64) bus.Sightings {
	return func(yield func(*bus.Sighting, error) bool) {
		if before > founderSeq {
			yield(&bus.Sighting{Seq: founderSeq, RunID: runID}, nil)
		}
	}
}

// promising applies the filters that need no further read.
func (s *search) promising(sighting *bus.Sighting) bool {
	return sighting.RunID != "" &&
		(sighting.Run == nil || s.query.Admits(sighting.Run)) &&
		(sighting.Done == nil || sighting.Done.Outcome.Status == s.query.Status)
}

// take adds the sightings that match to the page, until it is full.
func (s *search) take(ctx context.Context, batch []*bus.Sighting) error {
	rows, err := iter.Mapper[*bus.Sighting, *flow.RunSummary]{MaxGoroutines: 8}.MapErr(batch,
		func(sighting **bus.Sighting) (*flow.RunSummary, error) { return s.examine(ctx, *sighting) })
	if err != nil {
		return err
	}
	for i, row := range rows {
		if row != nil && (len(s.page.Items) == s.query.Limit || !s.page.Add(*row)) {
			s.page.Full, s.more = true, true
			break
		}
		s.next = batch[i].Seq
	}
	return nil
}

// examine reads what a sighting lacks, and returns its row if it matches.
func (s *search) examine(ctx context.Context, sighting *bus.Sighting) (row *flow.RunSummary, err error) {
	run, done := sighting.Run, sighting.Done
	if run == nil {
		if run, err = s.store.Run(ctx, s.tenant, sighting.RunID); flow.HasCode(err, flow.CodeUnknownRun) {
			return nil, nil
		} else if err != nil || !s.query.Admits(run) {
			return nil, err
		}
		if counts, err := s.counts(ctx, run, sighting); !counts {
			return nil, err
		}
	}
	if done == nil {
		if done, err = s.store.Done(ctx, s.tenant, run.ID()); err != nil {
			return nil, err
		}
	}
	var status flow.Status
	if done == nil {
		if status, done, err = s.status(ctx, run); err != nil {
			return nil, err
		}
	}
	var outcome *flow.Outcome
	if done != nil {
		status, outcome = done.Outcome.Status, &done.Outcome
	}
	if s.query.Status != "" && s.query.Status != status {
		return nil, nil
	}
	inputBytes := listedInputBytes
	if s.query.RunID != "" {
		inputBytes = namedInputBytes
	}
	return new(flow.Summarize(run, status, outcome).Clip(inputBytes)), nil
}

// counts reports whether a sighting is the run's own: not a repeat in an inbox, nor the outcome of
// an erased run that had its id.
func (s *search) counts(ctx context.Context, run *flow.Run, sighting *bus.Sighting) (bool, error) {
	switch {
	case s.query.RunID != "":
		return true, nil
	case sighting.Done != nil:
		return sighting.Seq > run.Seq, nil
	case run.Founds():
		return sighting.Seq == founderSeq, nil
	}
	place, err := s.store.Place(ctx, run)
	return err == nil && place == sighting.Seq, err
}
