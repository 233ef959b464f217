package bus

import (
	"context"
	"errors"
	"iter"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// PutDone stores a run's outcome. If it has one already, it returns [ErrFenced].
func (s *Store) PutDone(ctx context.Context, tenant string, done *journal.Done) (err error) {
	subject := doneSubject(tenant, done.Outcome.RunID)
	w := &write{Subject: subject, Fence: subject}
	if err := s.fill(ctx, w, KeyOf(tenant, done.Outcome.Session), done); err != nil {
		return err
	}
	for {
		if done.Seq, err = s.put(ctx, w); !errors.Is(err, ErrFenced) {
			return err
		}
		// An id is free again once its run is erased or has expired, which is before the outcome goes.
		// The writer's wake-up, if it has one, shows which of the two runs it speaks for.
		last, accepted, err := s.lastOutcome(ctx, tenant, done.Outcome.RunID)
		switch {
		case err != nil:
			return err
		case last == nil:
			w.After = 0
		case last.ended() < accepted && (done.Wakeup == 0 || done.Wakeup >= accepted):
			w.After = last.seq
		default:
			return ErrFenced
		}
	}
}

// lastOutcome returns the last outcome or tombstone under a run's id, if any, and then also where
// the run that has the id now was stored, or 0.
func (s *Store) lastOutcome(ctx context.Context, tenant, runID string) (outcome *message, accepted uint64, err error) {
	if outcome, err = s.last(ctx, doneSubject(tenant, runID)); outcome == nil {
		return nil, 0, err
	}
	run, err := s.last(ctx, runSubject(tenant, runID, "*"))
	if run == nil {
		return outcome, 0, err
	}
	return outcome, run.seq, nil
}

// Done reads a run's outcome, or nil if it has none.
func (s *Store) Done(ctx context.Context, tenant, runID string) (*journal.Done, error) {
	m, accepted, err := s.lastOutcome(ctx, tenant, runID)
	if m == nil || err != nil || m.seq < accepted {
		return nil, err
	}
	return s.decodeDone(ctx, m)
}

// Feed yields a tenant's outcomes with a sequence above after, in order of completion.
func (s *Store) Feed(ctx context.Context, tenant string, after uint64) iter.Seq2[*journal.Done, error] {
	return decodeAll(ctx, s.scan(ctx, doneSubject(tenant, "*"), after, Latest), s.decodeDone)
}

// decodeDone returns nil for an outcome that has been erased.
func (s *Store) decodeDone(ctx context.Context, m *message) (*journal.Done, error) {
	if m.tombstone != 0 {
		return nil, nil
	}
	done := &journal.Done{Seq: m.seq}
	err := s.unpack(ctx, m, done)
	if flow.HasCode(err, flow.CodeUnknownBlob) { // it is in the middle of expiring
		return nil, nil
	}
	return done, err
}
