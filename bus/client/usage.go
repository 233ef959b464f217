package client

import (
	"context"

	"github.com/flowfleet/flowfleet/flow"
)

// Usage returns what the tenant has spent, up to the last model call to have ended, and how its budget stands.
func (c *Client) Usage(ctx context.Context, q flow.UsageQuery) (*flow.UsageReport, error) {
	report, err := call[flow.UsageReport](ctx, c, flow.VerbUsage, q)
	for err == nil && report.Next != "" {
		var page *flow.UsageReport
		if page, err = call[flow.UsageReport](ctx, c, flow.VerbUsage, flow.UsageQuery{Since: report.Next, Until: report.Until}); err == nil {
			report.Rows, report.Total, report.Next = append(report.Rows, page.Rows...), report.Total.Plus(page.Total), page.Next
		}
	}
	if err != nil {
		return nil, err
	}
	return report, nil
}

// FleetUsage returns the usage of every tenant. Where there are credentials, all but an operator
// get [flow.CodeForbidden].
func (c *Client) FleetUsage(ctx context.Context, q flow.UsageQuery) (reports []*flow.UsageReport, err error) {
	list, err := call[flow.TenantList](ctx, c.actingFor(flow.AllTenants), flow.VerbUsage, struct{}{})
	if err != nil {
		return nil, err
	}
	for _, tenant := range list.Tenants {
		report, err := c.actingFor(tenant).Usage(ctx, q)
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

func (c *Client) actingFor(tenant string) *Client {
	other := *c
	other.tenant, other.inbox = tenant, inboxOf(c.nc, tenant)
	return &other
}
