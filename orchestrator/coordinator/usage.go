package coordinator

import (
	"context"
	"maps"
	"slices"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

func (c *Coordinator) usage(ctx context.Context, call *bus.Call, query flow.UsageQuery) error {
	report, err := c.books.Usage(ctx, call.Tenant, query)
	if err == nil {
		call.Reply(report)
	}
	return err
}

// countUsage books the calls in journals that are about to go. It does not insist, since a store that
// is too full for that needs them gone.
func (c *Coordinator) countUsage(ctx context.Context) {
	counting, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := c.books.CatchUp(counting); err != nil && ctx.Err() == nil {
		c.log.Warn("runs may be removed before their usage is counted", "error", err)
	}
}

// withTenantList adds the one call that is no tenant's.
func (c *Coordinator) withTenantList(handlers map[flow.Verb]func(*bus.Call)) map[flow.Verb]func(*bus.Call) {
	usage := handlers[flow.VerbUsage]
	handlers[flow.VerbUsage] = func(call *bus.Call) {
		if call.Tenant == flow.AllTenants {
			call.Reply(flow.TenantList{Tenants: slices.Sorted(maps.Keys(c.registry().Tenants))})
		} else {
			usage(call)
		}
	}
	return handlers
}
