package bus

import (
	"context"
	"errors"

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
		Subject: runSubject(run.Tenant, run.ID(), run.Flow.Pool),
		Fence:   runSubject(run.Tenant, run.ID(), "*"), // an id is taken in every pool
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
	if err == nil && (duplicate || !stored.Founds() && entrySeq < stored.Seq) {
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

// Wake queues another wake-up for a run. It has been through the backlog once, and passes it now.
func (s *Store) Wake(ctx context.Context, run *flow.Run) error {
	subject := resumeSubject
	if run.Capped {
		subject = wakeSubject
	}
	_, err := s.put(ctx, &write{Subject: subject(run.Tenant, run.ID(), run.Flow.Pool)})
	return err
}
