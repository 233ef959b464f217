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
	for sighting, err := range decodeAll(ctx, s.backward(ctx, runSubject(tenant, "*", "*"), before), s.sightRun) {
		if err != nil {
			return nil, err
		}
		if runs = append(runs, sighting.Run); len(runs) == limit {
			break
		}
	}
	return runs, nil
}

func (s *Store) sightRun(ctx context.Context, m *message) (*Sighting, error) {
	run, err := s.decodeRun(ctx, m)
	if flow.HasCode(err, flow.CodeUnknownBlob) { // it is in the middle of expiring
		return nil, nil
	}
	return &Sighting{Seq: m.seq, RunID: token(m.subject, 3), Run: run}, err
}

func (s *Store) sightOutcome(ctx context.Context, m *message) (*Sighting, error) {
	done, err := s.decodeDone(ctx, m)
	if done == nil {
		return nil, err
	}
	return &Sighting{Seq: m.seq, RunID: token(m.subject, 3), Done: done}, err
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

func (s *Store) lastSeq(ctx context.Context) (uint64, error) {
	info, err := s.info(ctx)
	if err != nil {
		return 0, err
	}
	s.newest.Store(info.State.LastSeq)
	return info.State.LastSeq, nil
}
