package bus

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
)

// A session's inbox lists its runs in the order accepted. An entry is just a run's id, and is
// written without a fence, so there can be repeats, and entries for submits that were refused.
// Only a run's first entry after its own record counts.

func inboxEntry(run *flow.Run) *write {
	return &write{Subject: KeyOf(run.Tenant, run.Session).subject(inboxPrefix), Data: []byte(run.ID())}
}

// Place returns a run's position in its session's order. It adds the run to the inbox if a
// coordinator died before it could. A run that has been erased or has expired gives
// [flow.CodeUnknownRun], so that a worker which still has it in hand cannot start it again.
func (s *Store) Place(ctx context.Context, run *flow.Run) (uint64, error) {
	if run.Founds() {
		return run.Seq, s.checkStored(ctx, run)
	}
	entry := inboxEntry(run)
	for after := run.Seq; ; {
		m, err := s.next(ctx, entry.Subject, after)
		switch {
		case err != nil:
			return 0, err
		case m == nil:
			// Then read on: someone else may add an earlier entry meanwhile.
			if _, err := s.put(ctx, entry); err != nil {
				return 0, err
			}
			if err := s.checkStored(ctx, run); err != nil {
				return 0, err
			}
		case string(m.data) == run.ID():
			return m.seq, nil
		default:
			after = m.seq
		}
	}
}

func (s *Store) checkStored(ctx context.Context, run *flow.Run) error {
	m, err := s.last(ctx, runSubject(run.Tenant, run.ID(), "*"))
	if err == nil && (m == nil || m.seq != run.Seq) {
		return flow.Errorf(flow.CodeUnknownRun, "run %q has been erased, or has expired", run.ID())
	}
	return err
}

// NextEntry returns the first entry in a session's inbox after a position, or 0 if there is none.
// The entry counts only if [Store.Place] gives its run that same position.
func (s *Store) NextEntry(ctx context.Context, session SessionKey, after uint64) (runID string, position uint64, err error) {
	m, err := s.next(ctx, session.subject(inboxPrefix), after)
	if m == nil {
		return "", 0, err
	}
	return string(m.data), m.seq, nil
}
