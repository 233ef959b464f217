package main

import (
	"context"
	"fmt"
	"time"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
)

type workersCmd struct{}

func (*workersCmd) Run(g *globals) error {
	return g.withClient(func(ctx context.Context, fleet *client.Client) error {
		workers, err := fleet.Workers(ctx)
		if err != nil {
			return err
		}
		if g.JSON {
			return printJSON(flow.WorkerList{Workers: workers})
		}
		table := newTable("WORKER\tPOOL\tRUNNING\tSLOTS\tSTATE\tUP")
		for _, w := range workers {
			state := "ready"
			if w.Draining {
				state = "draining"
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%s\n", w.ID, w.Pool, w.Running, w.Slots, state, time.Since(w.Started).Round(time.Second))
		}
		return table.Flush()
	})
}
