package worker

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
)

// A toolbox is all of a worker's tools. It lasts as long as the config that it was made from.
type toolbox struct{ catalog *tools.Catalog }

func newToolbox(cfg Config) (*toolbox, error) {
	catalog, err := tools.NewCatalog(cfg.Tools...)
	return &toolbox{catalog}, err
}

// open returns the tools that a run may use.
func (b *toolbox) open(_ context.Context, _ *bus.Conn, run *flow.Run) (*tools.Set, error) {
	return b.catalog.Select(run.Agent.Tools, run.Agent.DenyTools)
}

func (*toolbox) close() {}
