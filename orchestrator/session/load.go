package session

import (
	"context"
	"fmt"

	"github.com/sourcegraph/conc/panics"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// Load folds the session's journal into the state of the turn's run.
func (t *Turn) Load(ctx context.Context) (*journal.State, error) {
	if warm := t.sessions.warm.take(t.key); warm != nil && t.follows(warm) {
		if state, err := t.foldOnto(ctx, warm); state != nil || err != nil {
			return state, err
		}
	}
	return t.fold(ctx, journal.NewState(t.Run), t.loadAfter())
}

// follows reports whether the turn can go on from a state, and needs to read less if it does.
func (t *Turn) follows(warm *warmState) bool {
	same, unbegun := warm.state.Run.Seq == t.Run.Seq, t.place > t.head.Place
	return t.loadAfter() < warm.seq && warm.seq <= t.head.Seq && (same || unbegun && warm.state.End != nil)
}

// foldOnto returns nil if the state's last entry is gone, as it is once a session has been erased.
func (t *Turn) foldOnto(ctx context.Context, warm *warmState) (*journal.State, error) {
	if warm.seq < t.head.Seq {
		if stored, err := t.sessions.Store.HasEntry(ctx, t.key, warm.seq); !stored {
			return nil, err
		}
	}
	state := warm.state
	if state.Run.Seq != t.Run.Seq {
		state = state.Next(t.Run)
	}
	return t.fold(ctx, state, warm.seq)
}

func (t *Turn) fold(ctx context.Context, state *journal.State, after uint64) (*journal.State, error) {
	for entry, err := range t.sessions.Store.Journal(ctx, t.key, after, t.head.Seq) {
		if err != nil {
			return nil, err
		}
		if state.End != nil {
			break
		}
		// The fold trusts its records to fit together. One damaged journal must not kill every worker in turn.
		if panicked := panics.Try(func() { t.apply(state, entry) }); panicked != nil {
			return nil, fmt.Errorf("entry %d of the journal does not fit those before it: %v", entry.Seq, panicked.Value)
		}
	}
	return state, nil
}

func (t *Turn) apply(state *journal.State, entry *journal.Entry) {
	for i := range entry.Records {
		if entry.Run == t.Run.ID() && entry.Seq > t.Run.Seq { // an id is free again once its run has expired
			state.Apply(&entry.Records[i], nil)
		} else {
			state.Recall(&entry.Records[i])
		}
	}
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
