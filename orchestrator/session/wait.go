package session

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// A run parks by storing its wait, and then looking whether that is over. Whoever ends a wait stores
// that, and then looks whether the run is parked. So at least one of them sees the other.

// Park gives the run up until its wait is over. The caller must then call [Turn.Decide] again,
// which sets its timer, or else put a run that waits for budget in its tenant's line.
func (w *Writer) Park(ctx context.Context, wait journal.Wait) error {
	w.Add(journal.Record{Park: &wait})
	return w.Commit(ctx)
}

// Rouse wakes a run if it is parked and its wait is over.
func (s *Sessions) Rouse(ctx context.Context, tenant, runID, session string) error {
	// Subagents that end together would each read the outcomes of all. They share a look, but one
	// that was already under way may have missed what this caller stored, so it waits for the next.
	for looks := 1; ; looks++ {
		ours := false
		_, err, _ := s.rousing.Do(tenant+"."+runID, func() (any, error) {
			ours = true
			return nil, s.wakeIfDue(ctx, tenant, runID, session)
		})
		if ours || looks > 1 && err == nil {
			return err
		}
	}
}

func (s *Sessions) wakeIfDue(ctx context.Context, tenant, runID, session string) error {
	head, err := s.Store.Head(ctx, bus.KeyOf(tenant, session))
	if err != nil || head.Run != runID || head.Wait == nil {
		return err
	}
	if due, err := s.due(ctx, tenant, head); err != nil || !due {
		return err
	}
	run, err := s.Store.Run(ctx, tenant, runID)
	if err != nil {
		return err
	}
	return s.Store.Wake(ctx, run)
}

// Recall wakes a run if it is parked for want of budget, and reports whether it was. Such a wait is
// always due: the run tries again, and parks again if it must.
func (s *Sessions) Recall(ctx context.Context, tenant, runID string) (bool, error) {
	run, err := s.Store.Run(ctx, tenant, runID)
	if flow.HasCode(err, flow.CodeUnknownRun) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	head, err := s.Store.Head(ctx, bus.KeyOf(tenant, run.Session))
	if err != nil || head.Run != runID || head.Wait == nil || head.Wait.For != flow.WaitBudget {
		return false, err
	}
	return true, s.Store.Wake(ctx, run)
}

// due reports whether the wait of the run that is parked at head is over.
func (s *Sessions) due(ctx context.Context, tenant string, head *journal.Entry) (bool, error) {
	wait := head.Wait
	for _, id := range wait.Approvals {
		if decision, err := s.Store.Decision(ctx, tenant, head.Run, id); err != nil || decision != nil {
			return err == nil, err
		}
	}
	if !wait.Until.IsZero() {
		return s.Store.TimerFired(ctx, tenant, head.Run, wait.Until)
	}
	// Each subagent's end asks this. The last to start is likely the last to end. After that, in any
	// fixed order, one slow subagent could have each of the others read all that came before it.
	children := slices.Clone(wait.Children)
	rand.Shuffle(max(len(children)-1, 0), func(i, j int) { children[i], children[j] = children[j], children[i] })
	for _, child := range slices.Backward(children) {
		if done, err := s.Store.Done(ctx, tenant, child); err != nil || done == nil {
			return false, err
		}
	}
	return true, nil
}

// Decision returns the decision on an approval, or nil if there is none. One that has expired is
// denied there and then, so that no later decision can stand.
func (s *Sessions) Decision(ctx context.Context, run *flow.Run, approvalID string, expires time.Time) (*flow.Decision, error) {
	decision, err := s.Store.Decision(ctx, run.Tenant, run.ID(), approvalID)
	if err != nil || decision != nil || time.Now().Before(expires) {
		return decision, err
	}
	return s.Store.Decide(ctx, run.Tenant, flow.Decision{RunID: run.ID(), ApprovalID: approvalID, Reason: "the approval expired with no decision"})
}
