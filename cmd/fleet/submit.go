package main

import (
	"context"
	"fmt"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/work"
	"github.com/flowfleet/flowfleet/flow"
)

type submitCmd struct {
	requestFlags
	work.Contract
}

func (c *submitCmd) Run(g *globals) error {
	req, err := c.request()
	if err != nil {
		return err
	}
	if req.ModelContract, err = c.Policy(); err != nil {
		return err
	}
	return g.withClient(func(ctx context.Context, fleet *client.Client) error {
		handle, err := c.submit(ctx, fleet, req)
		if err != nil {
			return err
		}
		if g.JSON {
			return printJSON(flow.Receipt{
				RunID: handle.RunID, Session: handle.Session, Duplicate: handle.Duplicate,
				Events: bus.EventsSubject(g.Tenant, handle.RunID), Outcome: bus.OutcomeSubject(g.Tenant, handle.RunID),
			})
		}
		if handle.Duplicate {
			progress("that run was submitted before")
		}
		_, err = fmt.Println(handle.RunID)
		return err
	})
}
