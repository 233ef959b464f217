package bus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// sessionsAtOnce is enough for their blank entries to be committed in batches.
const sessionsAtOnce = 256

// remains are what is to be removed of a session.
type remains struct {
	session SessionKey
	founder string
	// end is the outcome of its last run. Its blobs are older.
	end     uint64
	journal stretch
	inbox   stretch
	closed  bool
}

// A stretch is the messages of one subject that must go, up to last, and that may go, up to until.
type stretch struct{ last, until uint64 }

// dropSessions removes the sessions that the sweep has left with no run. The others have an expiry
// still to come, which will lead here again.
func (w *sweep) dropSessions(ctx context.Context, until uint64) error {
	byKey := map[SessionKey]*remains{}
	for _, e := range w.ended {
		if r := byKey[e.session]; r == nil || r.end < e.seq {
			byKey[e.session] = &remains{session: e.session, founder: e.founder, end: e.seq}
		}
	}
	// In order of age, the server has to load each of its files only once.
	sessions := slices.SortedFunc(maps.Values(byKey), func(a, b *remains) int { return cmp.Compare(a.end, b.end) })
	mayHaveInbox, err := w.census(ctx, inboxPrefix, len(sessions))
	if err != nil {
		return err
	}
	err = each(ctx, len(sessions), sessionsAtOnce, func(ctx context.Context, i int) (err error) {
		for err = w.close(ctx, sessions[i], mayHaveInbox(sessions[i].session)); errors.Is(err, ErrFenced); {
			err = w.close(ctx, sessions[i], true)
		}
		return err
	})
	if err != nil {
		return err
	}
	sessions = slices.DeleteFunc(sessions, func(r *remains) bool { return !r.closed })
	// A run with neither journal nor inbox entry is seen to be gone; see [Store.Place].
	if err := w.dropStretches(ctx, inboxPrefix, until, sessions, func(r *remains) stretch { return r.inbox }); err != nil {
		return err
	}
	if err := w.dropStretches(ctx, logPrefix, until, sessions, func(r *remains) stretch { return r.journal }); err != nil {
		return err
	}
	return w.dropBlobs(ctx, sessions)
}

// close blanks a session's journal unless it has a run. Thanks to the fence, a run that begins just
// now has either all of the session or none of it.
func (w *sweep) close(ctx context.Context, r *remains, hasInbox bool) error {
	head, err := w.Head(ctx, r.session)
	if err != nil {
		return err
	}
	// Before any run has begun, the founder may be waiting, and it is not in the inbox.
	if latest := cmp.Or(head.Run, r.founder); max(head.Seq, 1) > w.ended[latest].seq { // or else it has just been removed
		if inUse, err := w.hasRun(ctx, r.session, latest); inUse || err != nil {
			return err
		}
	}
	if hasInbox {
		entered, inUse, err := w.queued(ctx, r.session, head.Place)
		if inUse || err != nil {
			return err
		}
		r.inbox = stretch{entered, entered}
	}
	r.journal = stretch{head.Seq, head.Seq}
	switch {
	case isBlank(head) && head.Seq > w.until: // by another coordinator, or before a crash
		r.journal.last = head.Base - 1
	case head.Seq > 0 && !isBlank(head):
		entry := blank(head.Seq, head.Place)
		if err := w.Append(ctx, r.session, head.Seq, entry); err != nil {
			return err
		}
		r.journal.until = entry.Seq
	}
	r.closed = true
	return nil
}

func isBlank(e *journal.Entry) bool { return e.Run == "" && e.Base > 0 }

// queued returns the last position in a session's inbox, and whether a run waits there after place.
func (w *sweep) queued(ctx context.Context, session SessionKey, place uint64) (last uint64, inUse bool, err error) {
	m, err := w.last(ctx, session.subject(inboxPrefix))
	if m == nil {
		return 0, false, err
	}
	for entry, err := range w.scan(ctx, m.subject, place, m.seq) {
		if err == nil {
			inUse, err = w.hasRun(ctx, session, string(entry.data))
		}
		if inUse || err != nil {
			return 0, inUse, err
		}
	}
	return m.seq, false, nil
}

func (w *sweep) hasRun(ctx context.Context, session SessionKey, runID string) (bool, error) {
	if runID == "" {
		return false, nil
	}
	run, err := w.Run(ctx, w.tenant, runID)
	if flow.HasCode(err, flow.CodeUnknownRun) {
		return false, nil
	}
	return err == nil && KeyOf(w.tenant, run.Session) == session, err
}

// dropStretches takes all that comes before the first message of a live session with one purge, and
// what the sessions have after that one session at a time. What is astray goes with the first.
func (w *sweep) dropStretches(ctx context.Context, prefix string, until uint64, sessions []*remains, of func(*remains) stretch) error {
	lasts := map[string]uint64{}
	for _, r := range sessions {
		lasts[r.session.hash] = of(r).last
	}
	var bulk uint64
	for m, err := range w.scan(ctx, w.all(prefix), 0, until) {
		if err != nil {
			return err
		}
		if m.seq > lasts[token(m.subject, 3)] {
			if astray, err := w.astray(ctx, prefix, m); err != nil {
				return err
			} else if !astray {
				break
			}
		}
		bulk = m.seq
	}
	if err := w.purge(ctx, w.all(prefix), bulk); err != nil {
		return err
	}
	return each(ctx, len(sessions), removalsAtOnce, func(ctx context.Context, i int) error {
		if rest := of(sessions[i]); rest.last > bulk {
			return w.clear(ctx, sessions[i].session.subject(prefix), rest.until)
		}
		return nil
	})
}

// astray reports whether no outcome will ever lead a sweep to a message. That is so of an old blank
// entry, and of what a refused submit has left in the inbox of a session that has no runs.
func (w *sweep) astray(ctx context.Context, prefix string, m *message) (bool, error) {
	if prefix == logPrefix {
		var entry journal.Entry
		return codec.Unpack(m.data, &entry) == nil && isBlank(&entry), nil
	}
	session := SessionKey{w.tenant, token(m.subject, 3)}
	if head, err := w.Head(ctx, session); err != nil || head.Seq > 0 && !isBlank(head) {
		return false, err
	}
	inUse, err := w.hasRun(ctx, session, string(m.data))
	return !inUse, err
}

func (w *sweep) dropBlobs(ctx context.Context, sessions []*remains) error {
	mayHave, err := w.census(ctx, blobPrefix, len(sessions))
	if err != nil {
		return err
	}
	sessions = slices.DeleteFunc(sessions, func(r *remains) bool { return !mayHave(r.session) })
	return each(ctx, len(sessions), removalsAtOnce, func(ctx context.Context, i int) error {
		// A purge that finds nothing costs no sync.
		return w.purge(ctx, sessions[i].session.subject(blobPrefix)+".>", sessions[i].end)
	})
}

// census tells which sessions may have messages of a kind. It lists the kind's subjects if that is
// sure to be cheaper than asking about each of so many sessions.
func (w *sweep) census(ctx context.Context, prefix string, sessions int) (mayHave func(SessionKey) bool, err error) {
	const subjectsPerRead = 100
	if w.subjects > int64(sessions)*subjectsPerRead {
		return func(SessionKey) bool { return true }, nil
	}
	info, err := w.info(ctx, jetstream.WithSubjectFilter(w.all(prefix)))
	if err != nil {
		return nil, err
	}
	have := map[string]bool{}
	for subject := range info.State.Subjects {
		have[token(subject, 3)] = true
	}
	return func(session SessionKey) bool { return have[session.hash] }, nil
}
