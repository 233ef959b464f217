package bus

import (
	"context"
	"iter"

	"github.com/flowfleet/flowfleet/flow/journal"
)

// PutDone stores a run's outcome. If it has one already, it returns [ErrFenced].
func (s *Store) PutDone(ctx context.Context, tenant string, done *journal.Done) (err error) {
	subject := doneSubject(tenant, done.Outcome.RunID)
	w := &write{subject: subject, fence: subject}
	if err := s.fill(ctx, w, KeyOf(tenant, done.Outcome.Session), done); err != nil {
		return err
	}
	done.Seq, err = s.put(ctx, w)
	return err
}

// Done reads a run's outcome, or nil if it has none.
func (s *Store) Done(ctx context.Context, tenant, runID string) (*journal.Done, error) {
	m, err := s.last(ctx, doneSubject(tenant, runID))
	if m == nil {
		return nil, err
	}
	return s.decodeDone(ctx, m)
}

// Feed yields a tenant's outcomes with a sequence above after, in order of completion.
func (s *Store) Feed(ctx context.Context, tenant string, after uint64) iter.Seq2[*journal.Done, error] {
	return decodeAll(ctx, s.scan(ctx, doneSubject(tenant, "*"), after, Latest), s.decodeDone)
}

func (s *Store) decodeDone(ctx context.Context, m *message) (*journal.Done, error) {
	done := &journal.Done{Seq: m.seq}
	return done, s.unpack(ctx, m, done)
}
