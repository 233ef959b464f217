package bus

import (
	"context"
	"iter"
	"slices"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// A Sighting is a step of a walk back through the store, with whatever that step read of a run.
type Sighting struct {
	Seq uint64
	// RunID is empty for a step that only says how far the walk has come.
	RunID string
	Run   *flow.Run
	Done  *journal.Done
}

// Sightings come newest first, from below some sequence.
type Sightings = iter.Seq2[*Sighting, error]

// RunsBefore returns up to limit of a tenant's runs with a sequence below before, newest first.
func (s *Store) RunsBefore(ctx context.Context, tenant string, before uint64, limit int) (runs []*flow.Run, err error) {
	for sighting, err := range s.WalkRuns(ctx, tenant, before) {
		if err != nil {
			return nil, err
		}
		if runs = append(runs, sighting.Run); len(runs) == limit {
			break
		}
	}
	return runs, nil
}

// WalkRuns walks a tenant's runs.
func (s *Store) WalkRuns(ctx context.Context, tenant string, before uint64) Sightings {
	return decodeAll(ctx, s.backward(ctx, runSubject(tenant, "*", "*"), before), s.sightRun)
}

func (s *Store) sightRun(ctx context.Context, m *message) (*Sighting, error) {
	run, err := s.decodeRun(ctx, m)
	if flow.HasCode(err, flow.CodeUnknownBlob) { // it is in the middle of expiring
		return nil, nil
	}
	return &Sighting{Seq: m.seq, RunID: token(m.subject, 3), Run: run}, err
}

// WalkUnfinished walks a tenant's runs, and passes over those whose outcome it has met on the way.
// That costs far less than asking after each.
func (s *Store) WalkUnfinished(ctx context.Context, tenant string, before uint64) Sightings {
	return func(yield func(*Sighting, error) bool) {
		// Outcomes come after their runs, so theirs is the walk with a head start. It then goes only
		// a little faster, as a long stretch of the store may hold nothing else.
		const headStart, pace = 2048, 8
		reached, allowance := max(before, before+headStart), headStart
		nextDone, stop := iter.Pull2(s.backward(ctx, doneSubject(tenant, "*"), reached))
		defer stop()
		finished := map[string]uint64{}
		sight := func(ctx context.Context, m *message) (*Sighting, error) {
			for allowance += pace; reached > m.seq && allowance > 0; allowance-- {
				done, err, more := nextDone()
				if err != nil {
					return nil, err
				}
				if reached = 0; more {
					finished[token(done.subject, 3)], reached = done.ended(), done.seq
				}
			}
			if finished[token(m.subject, 3)] > m.seq { // an id can be used again once its run is erased
				return &Sighting{Seq: m.seq}, nil
			}
			return s.sightRun(ctx, m)
		}
		decodeAll(ctx, s.backward(ctx, runSubject(tenant, "*", "*"), before), sight)(yield)
	}
}

// WalkOutcomes walks a tenant's outcomes.
func (s *Store) WalkOutcomes(ctx context.Context, tenant string, before uint64) Sightings {
	return decodeAll(ctx, s.backward(ctx, doneSubject(tenant, "*"), before), func(ctx context.Context, m *message) (*Sighting, error) {
		done, err := s.decodeDone(ctx, m)
		if done == nil {
			return nil, err
		}
		return &Sighting{Seq: m.seq, RunID: token(m.subject, 3), Done: done}, err
	})
}

// WalkInbox walks a session's inbox. An entry counts only if [Store.Place] gives its run that Seq.
func (s *Store) WalkInbox(ctx context.Context, session SessionKey, before uint64) Sightings {
	return decodeAll(ctx, s.backward(ctx, session.subject(inboxPrefix), before), func(_ context.Context, m *message) (*Sighting, error) {
		return &Sighting{Seq: m.seq, RunID: string(m.data)}, nil
	})
}

// backward yields the messages on a subject with a sequence below before, newest first. JetStream
// reads only forwards, so it steps back by windows: wider while they are sparse, and narrower when
// one holds too much.
func (s *Store) backward(ctx context.Context, subject string, before uint64) iter.Seq2[*message, error] {
	return func(yield func(*message, error) bool) {
		last, err := s.lastSeq(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for end, width := min(before-1, last), uint64(1024); end > 0; {
			start := end - min(end, width)
			window, size, err := s.window(ctx, subject, start, end)
			if err != nil {
				yield(nil, err)
				return
			}
			if size > maxWindowBytes && len(window) > 1 {
				width = max(1, (end-start)/4)
				continue
			}
			for _, m := range slices.Backward(window) {
				if !yield(m, nil) {
					return
				}
			}
			if end = start; size < maxWindowBytes/8 {
				width *= 6
			}
		}
	}
}

const maxWindowBytes = 4 << 20

// window reads the messages above start, up to end or until they are too much. Size counts what they cost to hold.
func (s *Store) window(ctx context.Context, subject string, start, end uint64) (window []*message, size int, err error) {
	for m, err := range s.scan(ctx, subject, start, end) {
		if err != nil {
			return nil, 0, err
		}
		if window, size = append(window, m), size+len(m.data)+256; size > maxWindowBytes && len(window) > 1 {
			break
		}
	}
	return window, size, nil
}

func (s *Store) lastSeq(ctx context.Context) (seq uint64, err error) {
	err = s.manage(ctx, func(ctx context.Context) error {
		stream, err := s.js.Stream(ctx, streamName)
		if err == nil {
			seq = stream.CachedInfo().State.LastSeq
		}
		return err
	})
	return seq, err
}
