package bus

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

const (
	// erasePrefix continues with <tenant>.<session-hash>: an erasure that is not finished.
	erasePrefix = "_fleet.erase."
	// tombstoneHeader marks what is left of an erased outcome, whose body is its session's hash. It
	// reads as no outcome, but fences a worker that thaws and would store the outcome again.
	tombstoneHeader = "Fleet-Tombstone"
	// longestSubmit is more than can pass between a submit's blobs and its run.
	longestSubmit = 5 * time.Minute
)

// An Erasure is the decision to erase a session up to a point. It is stored before anything is
// removed and is itself removed last, so any coordinator can finish what another began.
type Erasure struct {
	// After is the journal's last entry, and Place the last position in the session's order, to go.
	After uint64 `json:"after"`
	Place uint64 `json:"place"`
	// Founder is the run that the session was made up for, which is not in its inbox.
	Founder string `json:"founder"`

	Session SessionKey `json:"-"`
	seq     uint64
	at      time.Time
}

// Tenant returns whose session it is.
func (k SessionKey) Tenant() string { return k.tenant }

// blank returns the entry that follows the one at after and leaves the session empty. Every
// earlier writer is fenced by it, and later runs load nothing from before it.
func blank(after, place uint64) *journal.Entry { return &journal.Entry{Place: place, Base: after + 1} }

// BeginErasure stores an erasure and blanks the journal. If the journal has moved on, nothing will
// be erased, and it returns [ErrFenced].
func (s *Store) BeginErasure(ctx context.Context, e *Erasure) (err error) {
	w := &write{Subject: e.Session.subject(erasePrefix)}
	if w.Data, err = codec.Pack(e); err != nil {
		return err
	}
	if e.seq, err = s.put(ctx, w); err != nil {
		return err
	}
	return s.ConfirmErasure(ctx, e)
}

// ConfirmErasure makes sure that the journal is blanked. If it no longer can be, it drops the
// erasure and returns [ErrFenced].
func (s *Store) ConfirmErasure(ctx context.Context, e *Erasure) error {
	entry := blank(e.After, e.Place)
	if err := s.Append(ctx, e.Session, e.After, entry); !errors.Is(err, ErrFenced) {
		return err
	}
	m, err := s.next(ctx, e.Session.subject(logPrefix), e.After)
	if err != nil {
		return err
	}
	if want, err := codec.Pack(entry); err != nil || m != nil && bytes.Equal(m.data, want) {
		return err
	}
	if err := s.remove(ctx, e.seq, false); err != nil {
		return err
	}
	return ErrFenced
}

// Erasures yields the erasures that are not finished, oldest first.
func (s *Store) Erasures(ctx context.Context) iter.Seq2[*Erasure, error] {
	return decodeAll(ctx, s.scan(ctx, erasePrefix+">", 0, Latest), func(ctx context.Context, m *message) (*Erasure, error) {
		e := &Erasure{Session: SessionKey{token(m.subject, 2), token(m.subject, 3)}, seq: m.seq, at: m.at}
		return e, s.unpack(ctx, m, e)
	})
}

// Erasing reports whether a session has an erasure that is not finished.
func (s *Store) Erasing(ctx context.Context, session SessionKey) (bool, error) {
	m, err := s.last(ctx, session.subject(erasePrefix))
	return m != nil, err
}

// Entered returns the ids in a session's inbox up to a position, and the position of the last.
// Not all of them need be runs of that session.
func (s *Store) Entered(ctx context.Context, session SessionKey, until uint64) (runIDs []string, last uint64, err error) {
	for m, err := range s.scan(ctx, session.subject(inboxPrefix), 0, until) {
		if err != nil {
			return nil, 0, err
		}
		runIDs, last = append(runIDs, string(m.data)), m.seq
	}
	return runIDs, last, nil
}

// FinishErasure overwrites and removes what a confirmed erasure covers. Each kind of record goes
// before the kind by which it is found or read, so this can be repeated after a crash at any point.
func (s *Store) FinishErasure(ctx context.Context, e *Erasure) error {
	s.beforeRemoving(ctx)
	runIDs, _, err := s.Entered(ctx, e.Session, e.Place)
	if err != nil {
		return err
	}
	if e.Founder != "" {
		runIDs = append(runIDs, e.Founder)
	}
	slices.Sort(runIDs)
	owners := map[string]bool{}
	for _, runID := range slices.Compact(runIDs) {
		if err := s.eraseRun(ctx, e, runID); err != nil {
			return err
		}
		owners[ownerMark(runID)] = true
	}
	if err := s.shred(ctx, e.Session.subject(logPrefix), e.After, nil); err != nil {
		return err
	}
	ofRacingSubmit := func(m *message) bool {
		owner, _, owned := strings.Cut(token(m.subject, 4), "_")
		return owned && !owners[owner+"_"] && e.at.Sub(m.at) < longestSubmit
	}
	if err := s.shred(ctx, e.Session.subject(blobPrefix)+".>", e.seq, ofRacingSubmit); err != nil {
		return err
	}
	if err := s.purge(ctx, e.Session.subject(inboxPrefix), e.Place); err != nil {
		return err
	}
	return s.remove(ctx, e.seq, false)
}

// eraseRun goes by the outcome, which every run of the erasure had before it began. So it leaves
// alone a run of another session, or a later one, that has the same id.
func (s *Store) eraseRun(ctx context.Context, e *Erasure, runID string) error {
	tenant := e.Session.tenant
	for m, err := range s.scan(ctx, doneSubject(tenant, runID), 0, e.seq) {
		if err != nil {
			return err
		}
		if session, _, err := s.sessionOf(ctx, m); err != nil {
			return err
		} else if m.tombstone != 0 || session != e.Session {
			continue
		}
		// Signals go before the id is free again. Wake-ups are empty and harmless, and left to retention.
		if err := s.shred(ctx, signalPrefix+tenant+"."+runID+".>", e.seq, nil); err != nil {
			return err
		}
		if err := s.eraseRequest(ctx, tenant, runID, m.seq); err != nil {
			return err
		}
		tombstone := &write{
			Subject: m.subject, Data: []byte(e.Session.hash), Fence: m.subject, After: m.seq,
			Header: nats.Header{tombstoneHeader: {strconv.FormatUint(m.seq, 10)}},
		}
		if _, err := s.put(ctx, tombstone); err != nil && !errors.Is(err, ErrFenced) {
			return err
		}
		if err := s.remove(ctx, m.seq, true); err != nil {
			return err
		}
	}
	return nil
}

// eraseRequest erases the run that was accepted before until, and the uploads that it was made of.
func (s *Store) eraseRequest(ctx context.Context, tenant, runID string, until uint64) error {
	run, err := s.Run(ctx, tenant, runID)
	if flow.HasCode(err, flow.CodeUnknownRun) || err == nil && run.Seq > until {
		return nil
	}
	if err != nil {
		return err
	}
	for _, ref := range run.Uploads {
		if err := s.Uploads(tenant).shred(ctx, ref, until); err != nil {
			return err
		}
	}
	return s.remove(ctx, run.Seq, true)
}

// sessionOf returns the session of an outcome or its tombstone. It returns the run that the session
// was made up for as well, if it can tell, as it always can for a run that never began.
func (s *Store) sessionOf(ctx context.Context, m *message) (session SessionKey, founder string, err error) {
	switch tenant := token(m.subject, 2); {
	case m.tombstone != 0:
		return SessionKey{tenant, string(m.data)}, "", nil
	case m.pieces > 0: // the blob's name tells, even when the blob has gone
		return SessionKey{tenant, token(string(m.data), 3)}, "", nil
	default:
		var done struct {
			Outcome struct {
				Session string `json:"session"`
			} `json:"outcome"`
		}
		err := s.unpack(ctx, m, &done)
		if id, ok := flow.Founder(done.Outcome.Session); ok {
			founder = id
		}
		return KeyOf(tenant, done.Outcome.Session), founder, err
	}
}
