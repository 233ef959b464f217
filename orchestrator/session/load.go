package session

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// Load folds the session's journal into the state of the turn's run.
func (t *Turn) Load(ctx context.Context) (*journal.State, error) {
	state := journal.NewState(t.Run)
	for entry, err := range t.sessions.Store.Journal(ctx, t.key, t.loadAfter(), t.head.Seq) {
		if err != nil {
			return nil, err
		}
		for i := range entry.Records {
			if entry.Run == t.Run.ID() {
				state.Apply(&entry.Records[i], nil)
			} else {
				state.Recall(&entry.Records[i])
			}
		}
		if state.End != nil {
			break
		}
	}
	return state, nil
}

// loadAfter returns how much of the journal can be skipped: all before the latest compaction, except
// for the run's own records.
func (t *Turn) loadAfter() uint64 {
	switch base := max(t.head.Base, 1) - 1; {
	case t.place > t.head.Place:
		return base
	case t.head.Run == t.Run.ID():
		return min(base, t.place)
	}
	return 0 // the compaction may be a later run's
}

// State loads a run as it stands, for someone who will not write.
func (s *Sessions) State(ctx context.Context, run *flow.Run) (_ *journal.State, err error) {
	t := s.Turn(run, 0, false)
	if t.place, err = s.Store.Place(ctx, run); err != nil {
		return nil, err
	}
	if t.head, err = s.Store.Head(ctx, t.key); err != nil {
		return nil, err
	}
	return t.Load(ctx)
}
