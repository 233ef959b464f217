package bus

import (
	"context"
	"iter"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// Append adds an entry to a session's journal and sets its Seq, provided that the last entry is
// still the one at after. If not, it returns [ErrFenced].
func (s *Store) Append(ctx context.Context, session SessionKey, after uint64, entry *journal.Entry) error {
	return s.append(ctx, &write{After: after}, session, entry)
}

// AppendLive is [Store.Append], after which it publishes the events that the entry stands for. Most
// runs of a busy fleet are not watched, and theirs need not even be encoded.
func (s *Store) AppendLive(ctx context.Context, session SessionKey, after uint64, entry *journal.Entry, live *Live, events []flow.Event) error {
	w := &write{After: after, Events: live.subject}
	if err := s.append(ctx, w, session, entry); err != nil {
		return err
	}
	live.publish(events, !w.unheard.Load())
	return nil
}

func (s *Store) append(ctx context.Context, w *write, session SessionKey, entry *journal.Entry) (err error) {
	w.Subject = session.subject(logPrefix)
	w.Fence = w.Subject
	if err := s.fill(ctx, w, session, entry); err != nil {
		return err
	}
	entry.Seq, err = s.put(ctx, w)
	return err
}

// Head returns the last entry of a session's journal, or a zero one if it is empty.
func (s *Store) Head(ctx context.Context, session SessionKey) (*journal.Entry, error) {
	m, err := s.last(ctx, session.subject(logPrefix))
	if m == nil {
		return &journal.Entry{}, err
	}
	return s.decodeEntry(ctx, m)
}

// Journal yields a session's entries with a sequence above after, up to and including until.
func (s *Store) Journal(ctx context.Context, session SessionKey, after, until uint64) iter.Seq2[*journal.Entry, error] {
	return decodeAll(ctx, s.scan(ctx, session.subject(logPrefix), after, until), s.decodeEntry)
}

func (s *Store) decodeEntry(ctx context.Context, m *message) (*journal.Entry, error) {
	entry := &journal.Entry{Seq: m.seq}
	return entry, s.unpack(ctx, m, entry)
}

// HasEntry reports whether a session's journal still has the entry at seq.
func (s *Store) HasEntry(ctx context.Context, session SessionKey, seq uint64) (bool, error) {
	m, err := s.next(ctx, session.subject(logPrefix), seq-1)
	return m != nil && m.seq == seq, err
}
