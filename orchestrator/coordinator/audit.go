package coordinator

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// audit derives a run's ledger from its journal.
func (c *Coordinator) audit(ctx context.Context, call *bus.Call, q flow.AuditQuery) error {
	run, err := c.findRun(ctx, call, q.RunID)
	if err != nil {
		return err
	}
	state, err := c.state(ctx, run)
	if err != nil {
		return err
	}
	page, ledger := bus.NewPage[flow.LedgerEntry](call), state.Ledger()
	next := min(max(q.After, 0), len(ledger))
	for next < len(ledger) && page.Add(ledger[next]) {
		next++
	}
	call.Reply(flow.AuditPage{Calls: page.Items, Next: next, More: page.Full})
	return nil
}
