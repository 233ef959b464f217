package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
)

type deleteCmd struct {
	runArg
	Session string `placeholder:"NAME" help:"The session, in place of one of its runs."`
	Force   bool   `help:"Cancel the session's runs that are not over."`
}

func (c *deleteCmd) Run(g *globals) error {
	req := flow.DeleteRequest{RunID: cmp.Or(c.ID, c.RunID), Session: c.Session, Force: c.Force}
	if (req.RunID == "") == (req.Session == "") || c.ID != "" && c.RunID != "" {
		return errors.New("name either a run or a --session")
	}
	return g.withClient(func(ctx context.Context, fleet *client.Client) error {
		deletion, err := fleet.Delete(ctx, req)
		switch {
		case err != nil:
			return err
		case g.JSON:
			return printJSON(deletion)
		}
		progress("session %q is erased, with all its runs", deletion.Session)
		return nil
	})
}
