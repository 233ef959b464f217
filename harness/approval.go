package harness

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// Approvals holds the decisions on a run's tool calls.
type Approvals interface {
	// Decision returns the decision on an approval, or nil if there is none. One that has expired is
	// decided there and then, so that no later decision can stand.
	Decision(ctx context.Context, approvalID string, expires time.Time) (*flow.Decision, error)
}

func (s *step) undecided() bool { return s.Approval != nil && s.Decision == nil }

// askApprovals asks for all of a reply's approvals at once. An id is good for one call with those
// very arguments.
func (r *Run) askApprovals(steps []*step) {
	for _, s := range steps {
		if s.runs() && s.tool.Approval && s.Approval == nil && s.Start == nil {
			sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", r.state.Run.ChildID(s.Number), s.Name, s.Args))
			id := fmt.Sprintf("%d-%x", s.Number, sum[:6])
			r.add(journal.Record{Approval: &journal.Approval{CallID: s.ID, ID: id, Name: s.tool.Name, Expires: time.Now().Add(r.limits.ApprovalTimeout)}})
		}
	}
}

// hearDecisions journals the decisions that have come, and refuses the calls that were denied.
func (r *Run) hearDecisions(ctx context.Context, steps []*step) error {
	for _, s := range steps {
		if s.undecided() {
			decision, err := r.deps.Approvals.Decision(ctx, s.Approval.ID, s.Approval.Expires)
			if err != nil {
				return err
			}
			if decision != nil {
				r.add(journal.Record{Decision: decision})
			}
		}
		if s.Decision != nil && !s.Decision.Allow {
			s.refusal = "this call was denied, and did not run: " + cmp.Or(s.Decision.Reason, "no reason was given")
		}
	}
	return nil
}

func (r *Run) awaitApprovals() error {
	undecided := r.state.Undecided()
	wait := journal.Wait{For: flow.WaitApproval, Until: undecided[0].Expires}
	for _, approval := range undecided {
		wait.Approvals = append(wait.Approvals, approval.ApprovalID)
	}
	return &Parked{wait}
}
