package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// An Eraser erases sessions. It erases only runs that are over, and only behind a fenced entry. So a
// run that races with it is either found, or starts afterwards in an empty session.
type Eraser struct {
	Store *bus.Store
	// Cancel sees to it that a run will end.
	Cancel func(context.Context, *flow.Run) error
}

// Begin makes it certain that a session will be erased, by [Eraser.Finish]. With force, it first
// cancels the runs that it finds are not over. It returns nil if all that was done before.
func (e Eraser) Begin(ctx context.Context, tenant, session string, force bool) (*bus.Erasure, error) {
	for {
		erasure, runs, err := e.survey(ctx, tenant, session)
		if erasure == nil {
			return nil, err
		}
		live, err := e.notOver(ctx, runs)
		switch {
		case err != nil:
			return nil, err
		case len(live) > 0 && !force:
			return nil, flow.Errorf(flow.CodeSessionConflict, "run %s of the session is not over; wait for it, or force the deletion to cancel it", live[0].ID())
		case len(live) > 0:
			force = false // a run that comes after this is not the caller's to cancel
			if err := e.end(ctx, live); err != nil {
				return nil, err
			}
		default:
			if err := e.Store.BeginErasure(ctx, erasure); !errors.Is(err, bus.ErrFenced) {
				return erasure, err
			}
		}
	}
}

// survey returns the erasure of all that a session has now, and the runs that must be over for that.
// The head is read first, so a run that begins after the inbox was read fences the erasure, or comes after it.
func (e Eraser) survey(ctx context.Context, tenant, session string) (*bus.Erasure, []*flow.Run, error) {
	key := bus.KeyOf(tenant, session)
	head, err := e.Store.Head(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	ids, last, err := e.Store.Entered(ctx, key, bus.Latest)
	if err != nil {
		return nil, nil, err
	}
	if erasing, err := e.Store.Erasing(ctx, key); err != nil || erasing && head.Base > 0 && head.Run == "" && last <= head.Place {
		return nil, nil, err
	}
	erasure := &bus.Erasure{Session: key, After: head.Seq, Place: max(head.Place, last)}
	if founder, ok := flow.Founder(session); ok {
		erasure.Founder, ids = founder, slices.Insert(ids, 0, founder)
	}
	var runs []*flow.Run
	for _, id := range ids {
		run, err := e.find(ctx, tenant, id)
		if err == nil && run != nil && run.Session == session {
			if runs = append(runs, run); run.Founds() {
				erasure.Place = max(erasure.Place, run.Seq)
			}
			run.Request.Input = nil // which may be large, and there may be many
			err = e.checkParent(ctx, run)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if head.Seq == 0 && len(runs) == 0 {
		return nil, nil, flow.Errorf(flow.CodeUnknownSession, "there is no session %q", session)
	}
	return erasure, runs, nil
}

// checkParent keeps a subagent's outcome for the run that waits for it.
func (e Eraser) checkParent(ctx context.Context, run *flow.Run) error {
	if run.Parent == nil {
		return nil
	}
	parent, err := e.find(ctx, run.Tenant, run.Parent.RunID)
	if parent == nil || parent.Seq > run.Seq {
		return err
	}
	if live, err := e.notOver(ctx, []*flow.Run{parent}); len(live) == 0 {
		return err
	}
	return flow.Errorf(flow.CodeSessionConflict, "the session is that of a subagent of run %s, which is not over", parent.ID())
}

// find returns a run, or nil.
func (e Eraser) find(ctx context.Context, tenant, runID string) (*flow.Run, error) {
	run, err := e.Store.Run(ctx, tenant, runID)
	if flow.HasCode(err, flow.CodeUnknownRun) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return run, nil
}

// notOver returns those of the runs that are still stored and have no outcome.
func (e Eraser) notOver(ctx context.Context, runs []*flow.Run) (live []*flow.Run, err error) {
	for _, run := range runs {
		done, err := e.Store.Done(ctx, run.Tenant, run.ID())
		if done == nil && err == nil {
			var stored *flow.Run
			if stored, err = e.find(ctx, run.Tenant, run.ID()); stored != nil && stored.Seq == run.Seq {
				live = append(live, stored)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return live, nil
}

// end cancels runs, the last first so that none starts, and waits for their outcomes.
func (e Eraser) end(ctx context.Context, runs []*flow.Run) (err error) {
	const recheck = 20 * time.Millisecond
	for _, run := range slices.Backward(runs) {
		if err := e.Cancel(ctx, run); err != nil {
			return err
		}
	}
	for {
		if runs, err = e.notOver(ctx, runs); len(runs) == 0 {
			return err
		}
		select {
		case <-time.After(recheck):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Finish carries an erasure out. The sessions of its subagents go first, while its journal still names them.
func (e Eraser) Finish(ctx context.Context, erasure *bus.Erasure) error {
	if err := e.Store.ConfirmErasure(ctx, erasure); errors.Is(err, bus.ErrFenced) {
		return nil
	} else if err != nil {
		return err
	}
	for entry, err := range e.Store.Journal(ctx, erasure.Session, 0, erasure.After) {
		if err != nil {
			return err
		}
		for _, record := range entry.Records {
			if record.ToolStart == nil || record.ToolStart.Child == "" {
				continue
			}
			tenant, child := erasure.Session.Tenant(), record.ToolStart.Child
			if err := e.eraseChild(ctx, tenant, entry.Run, child); err != nil {
				return err
			}
			// A worker that froze as it started the subagent may yet store it again.
			if _, err := e.Store.Cancel(ctx, tenant, child); err != nil {
				return err
			}
		}
	}
	return e.Store.FinishErasure(ctx, erasure)
}

func (e Eraser) eraseChild(ctx context.Context, tenant, parentID, childID string) error {
	child, err := e.find(ctx, tenant, childID)
	if child == nil || child.ParentRunID() != parentID {
		return err
	}
	erasure, err := e.Begin(ctx, tenant, child.Session, true)
	if erasure == nil || err != nil {
		return err
	}
	return e.Finish(ctx, erasure)
}
