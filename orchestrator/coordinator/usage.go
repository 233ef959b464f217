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
