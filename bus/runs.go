package bus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/flow"
)

// An Admission is a run on its way into the store.
type Admission struct {
	store             *Store
	run               *flow.Run
	record            write
	recorded, entered receipt
	err               error
}

// Admit starts to store a run and, if it names a session, its entry in that session's inbox. Runs
// that one goroutine admits keep their order. The caller must call [Admission.Wait].
func (s *Store) Admit(ctx context.Context, run *flow.Run) *Admission {
	a := &Admission{store: s, run: run, record: write{
		subject: runSubject(run.Tenant, run.ID(), run.Flow.Pool),
		fence:   runSubject(run.Tenant, run.ID(), "*"), // an id is taken in every pool
	}}
	if a.err = s.fill(ctx, &a.record, KeyOf(run.Tenant, run.Session), run); a.err != nil {
		return a
	}
	a.recorded = s.send(&a.record)
	if !run.Founds() {
		a.entered = s.send(inboxEntry(run))
	}
	return a
}

// Wait returns the run that is stored under the id, once it has its place in its session. If
// duplicate is set, that is an earlier run, which may be for another request.
func (a *Admission) Wait(ctx context.Context) (stored *flow.Run, duplicate bool, err error) {
	if a.err != nil {
		return nil, false, a.err
	}
	var entrySeq uint64
	if a.entered != nil {
		if seq, err := a.entered(ctx); err == nil {
			entrySeq = seq
		}
	}
	stored = a.run
	stored.Seq, err = a.store.confirm(ctx, &a.record, a.recorded)
	if duplicate = errors.Is(err, ErrFenced); duplicate {
		stored, err = a.store.Run(ctx, a.run.Tenant, a.run.ID())
	}
	if err == nil && (duplicate || entrySeq < stored.Seq) {
		_, err = a.store.Place(ctx, stored)
	}
	return stored, duplicate, err
}

// Run reads a run. One that does not exist gives [flow.CodeUnknownRun].
func (s *Store) Run(ctx context.Context, tenant, runID string) (*flow.Run, error) {
	m, err := s.last(ctx, runSubject(tenant, runID, "*"))
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, flow.Errorf(flow.CodeUnknownRun, "there is no run %q", runID)
	}
	return s.decodeRun(ctx, m)
}

func (s *Store) decodeRun(ctx context.Context, m *message) (*flow.Run, error) {
	run := &flow.Run{Seq: m.seq}
	return run, s.unpack(ctx, m, run)
}

// RunsBefore returns up to limit of a tenant's runs with a sequence below before, newest first.
func (s *Store) RunsBefore(ctx context.Context, tenant string, before uint64, limit int) ([]*flow.Run, error) {
	last, err := s.lastSeq(ctx)
	if err != nil {
		return nil, err
	}
	// JetStream reads only forwards, so step back by windows: wider while they are sparse, narrower
	// when one holds far more than is wanted.
	var runs []*flow.Run
	for end, width := min(before-1, last), uint64(16*limit); end > 0 && len(runs) < limit; {
		start, crowded := end-min(end, width), false
		var window []*message
		for m, err := range s.scan(ctx, runSubject(tenant, "*", "*"), start, end) {
			if err != nil {
				return nil, err
			}
			if crowded = len(window) == 4*limit; crowded {
				break
			}
			window = append(window, m)
		}
		if crowded {
			width = (end - start) / 4
			continue
		}
		for _, m := range slices.Backward(window[max(0, len(window)+len(runs)-limit):]) {
			run, err := s.decodeRun(ctx, m)
			if err != nil {
				return nil, err
			}
			runs = append(runs, run)
		}
		end, width = start, 2*width
	}
	return runs, nil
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

// Wake queues another wake-up for a run.
func (s *Store) Wake(ctx context.Context, run *flow.Run) error {
	_, err := s.put(ctx, &write{subject: wakeSubject(run.Tenant, run.ID(), run.Flow.Pool)})
	return err
}

// Cancel stores the signal that a run is to be cancelled, and returns its sequence.
func (s *Store) Cancel(ctx context.Context, run *flow.Run) (uint64, error) {
	when := time.Now().UTC().Format(time.RFC3339Nano)
	return s.put(ctx, &write{subject: cancelSubject(run.Tenant, run.ID()), data: []byte(when)})
}

// Cancelled reports whether a run has been signalled to cancel.
func (s *Store) Cancelled(ctx context.Context, run *flow.Run) (bool, error) {
	m, err := s.last(ctx, cancelSubject(run.Tenant, run.ID()))
	return m != nil, err
}
