package session

import (
	"context"

	"github.com/flowfleet/flowfleet/flow/journal"
)

// measureCommit counts what has just been stored, which is the last that the state has folded.
func (s *Sessions) measureCommit(context.Context, *journal.State, []journal.Record) {}

func (s *Sessions) measureEnd(ctx context.Context, state *journal.State, done *journal.Done) {
	s.Metrics.Ended(ctx, state.Run.Tenant, string(done.Outcome.Status), string(done.Outcome.TerminateReason.Kind))
}
