package bus

import (
	"cmp"
	"context"
	"time"

	"github.com/flowfleet/flowfleet/flow"
)

const (
	// sweepBatch is how many runs share one purge of each kind of record.
	sweepBatch = 10_000
	// sweepPause lets a worker that has just been given a stale wake-up still find its run's journal.
	sweepPause = 500 * time.Millisecond
)

// Expire removes a tenant's runs that ended longer ago than retention, and the sessions that this
// leaves with no run. It returns how many runs that was.
//
// The outcomes are its list of work: they are in order of age, every session has one to come or has
// had its last, and they are removed last. So it keeps no state, can be interrupted anywhere, and
// reads little but what it removes.
func (s *Store) Expire(ctx context.Context, tenant string, retention time.Duration) (expired int, err error) {
	horizon, subjects, err := s.horizon(ctx, retention)
	if err != nil {
		return 0, err
	}
	s.beforeRemoving(ctx)
	for after := uint64(0); ; {
		w := &sweep{Store: s, tenant: tenant, subjects: subjects, ended: map[string]ending{}, until: after}
		full, err := w.gather(ctx, horizon)
		if err == nil {
			err = w.run(ctx, horizon)
		}
		if expired, after = expired+len(w.ended), w.until; err != nil || !full {
			return expired, err
		}
	}
}

// horizon returns the last sequence that was stored longer ago than age, by the server's clock, and
// the number of the store's subjects.
func (s *Store) horizon(ctx context.Context, age time.Duration) (seq uint64, subjects int64, err error) {
	info, err := s.info(ctx)
	if err != nil {
		return 0, 0, err
	}
	seq = info.State.LastSeq
	young, err := s.get(ctx, getRequest{NextFor: ">", Since: info.TimeStamp.Add(-age)})
	if young != nil {
		seq = young.seq - 1
	}
	return seq, signed(info.State.NumSubjects), err
}

// A sweep is the expiry of one batch of runs.
type sweep struct {
	*Store
	tenant string
	// ended holds the runs by id, and until is the last of their outcomes.
	ended map[string]ending
	until uint64
	// subjects is about how many the store has.
	subjects int64
	prices
}

type ending struct {
	seq     uint64
	session SessionKey
	founder string
}

func (w *sweep) all(prefix string) string { return prefix + w.tenant + ".>" }

func (w *sweep) includes(outcome *message) bool {
	return outcome.ended() <= w.ended[token(outcome.subject, 3)].seq
}

// covers reports whether a message about a run is about one of the sweep's, and not a later one with its id.
func (w *sweep) covers(m *message) bool { return m.seq <= w.ended[token(m.subject, 3)].seq }

func (w *sweep) gather(ctx context.Context, horizon uint64) (full bool, err error) {
	for m, err := range w.scan(ctx, w.all(donePrefix), w.until, horizon) {
		if err != nil {
			return false, err
		}
		runID := token(m.subject, 3)
		session, founder, err := w.sessionOf(ctx, m)
		if err != nil {
			return false, err
		}
		// An id that was used again waits for the next batch.
		if _, again := w.ended[runID]; again || len(w.ended) == sweepBatch {
			return true, nil
		}
		w.ended[runID], w.until = ending{m.ended(), session, founder}, m.seq
	}
	return false, nil
}

// run removes the runs' own records first. Without its journal, a run would seem not to have begun.
// With no runs, it removes only what earlier sweeps left to age.
func (w *sweep) run(ctx context.Context, horizon uint64) error {
	if len(w.ended) == 0 {
		return cmp.Or(w.dropSessions(ctx, horizon), w.dropHints(ctx, horizon))
	}
	for _, step := range []func() error{
		func() error { return w.dropRuns(ctx) },
		func() error { return w.conn.sleep(ctx, sweepPause) },
		func() error { return w.dropHints(ctx, w.until) },
		func() error { return w.dropSessions(ctx, w.until) },
		func() error { return w.sift(ctx, donePrefix, w.until, w.includes) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (w *sweep) dropRuns(ctx context.Context) error {
	runs, missing := &sieve{subject: w.all(runPrefix)}, len(w.ended)
	for m, err := range w.scan(ctx, runs.subject, 0, w.until) {
		if err != nil {
			return err
		}
		if w.covers(m) {
			missing--
			if needed, err := w.awaited(ctx, m); err != nil {
				return err
			} else if needed {
				delete(w.ended, token(m.subject, 3))
			}
		}
		if runs.add(m, w.covers(m)); missing == 0 {
			break // rather than read on through a backlog
		}
	}
	return w.drop(ctx, runs)
}

// awaited reports whether a run is a subagent whose parent is not over, and so may yet read its outcome.
func (w *sweep) awaited(ctx context.Context, m *message) (bool, error) {
	var run struct {
		Parent *flow.Parent `json:"parent"`
	}
	if err := w.unpack(ctx, m, &run); err != nil && !flow.HasCode(err, flow.CodeUnknownBlob) {
		return false, err
	}
	if run.Parent == nil {
		return false, nil
	}
	if _, ended := w.ended[run.Parent.RunID]; ended {
		return false, nil
	}
	if done, err := w.last(ctx, doneSubject(w.tenant, run.Parent.RunID)); done != nil || err != nil {
		return false, err
	}
	parent, err := w.last(ctx, runSubject(w.tenant, run.Parent.RunID, "*"))
	return parent != nil, err
}

// dropHints removes the wake-ups and signals of the sweep's runs, and any that came too late
// for an earlier sweep: those that are older than every run.
func (w *sweep) dropHints(ctx context.Context, until uint64) error {
	oldest, err := w.next(ctx, w.all(runPrefix), 0)
	if err != nil {
		return err
	}
	if oldest != nil && len(w.ended) == 0 {
		until = min(until, oldest.seq)
	}
	stale := func(m *message) bool { return oldest == nil || m.seq < oldest.seq || w.covers(m) }
	for _, prefix := range []string{wakePrefix, resumePrefix, signalPrefix} {
		if err := w.sift(ctx, prefix, until, stale); err != nil {
			return err
		}
	}
	return nil
}

func (w *sweep) sift(ctx context.Context, prefix string, until uint64, goes func(*message) bool) error {
	v := &sieve{subject: w.all(prefix)}
	for m, err := range w.scan(ctx, v.subject, 0, until) {
		if err != nil {
			return err
		}
		v.add(m, goes(m))
	}
	return w.drop(ctx, v)
}
