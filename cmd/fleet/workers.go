package main

import (
	"context"
	"fmt"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/cmd/internal/cli"
)

type workersCmd struct{}

func (*workersCmd) Run(g *globals) error {
	return g.withClient(func(ctx context.Context, fleet *client.Client) error {
		list, err := fleet.Capacity(ctx)
		if err != nil {
			return err
		}
		if g.JSON {
			return printJSON(list)
		}
		table := newTable("WORKER\tPOOL\tRUNNING\tSLOTS\tSTATE\tUP\tHOST")
		for _, w := range list.Workers {
			state := "ready"
			if w.Draining {
				state = "draining"
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%s\t%s\n", w.ID, w.Pool, w.Running, w.Slots, state, time.Since(w.Started).Round(time.Second), cli.Printable(w.Host))
		}
		fmt.Fprintln(table, "\nPOOL\tQUEUED\tIN FLIGHT\tLONGEST WAIT")
		for _, b := range list.Backlog {
			waited := time.Duration(b.OldestMS) * time.Millisecond
			fmt.Fprintf(table, "%s\t%d\t%d\t%s\n", b.Pool, b.Queued, b.InFlight, waited.Round(time.Second))
		}
		return table.Flush()
	})
}
