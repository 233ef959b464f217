package worker

import (
	"context"
	"sync"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
)

// A toolbox is all of a worker's tools. It lasts as long as the config that it was made from.
type toolbox struct {
	catalog *tools.Catalog
	sources []tools.Source
}

func newToolbox(cfg Config) (*toolbox, error) {
	catalog, err := tools.NewCatalog(cfg.Tools...)
	if err != nil {
		return nil, err
	}
	for _, source := range cfg.Sources {
		source.LogTo(cfg.Log)
	}
	return &toolbox{catalog.WithSources(cfg.Sources...), cfg.Sources}, nil
}

// open returns the tools that a run may use.
func (b *toolbox) open(ctx context.Context, conn *bus.Conn, run *flow.Run) (_ *tools.Set, err error) {
	selection := tools.Selection{Allow: run.Agent.Tools, Deny: run.Agent.DenyTools}
	if run.Request.ToolService != "" && len(selection.Allow) > 0 {
		if selection.Guests, err = listService(ctx, conn, run); err != nil {
			return nil, err
		}
	}
	return b.catalog.Open(ctx, selection)
}

func (b *toolbox) close() {
	var closing sync.WaitGroup
	for _, source := range b.sources {
		closing.Go(source.Close)
	}
	closing.Wait()
}
