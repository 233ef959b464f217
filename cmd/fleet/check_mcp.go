package main

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/harness/tools/mcp"
)

// checkMCP starts each server and lists its tools, and calls none. Offline, it only looks for programs.
func (up *checkup) checkMCP(offline bool) {
	servers, _ := up.file.MCPServers() // load has met any error
	if offline {
		for _, cfg := range servers {
			if cfg.Argv != nil {
				up.add("mcp "+cfg.Name, tools.CheckProgram(tools.CommandConfig{Argv: cfg.Argv, Dir: cfg.Dir}))
			}
		}
		return
	}
	listings := make([]*tools.Listing, len(servers))
	var probes sync.WaitGroup
	for i, cfg := range servers {
		probes.Go(func() {
			server := mcp.New(cfg)
			defer server.Close()
			server.Refresh(context.Background())
			listings[i] = server.Listing()
		})
	}
	probes.Wait()
	for i, listing := range listings {
		up.add("mcp "+servers[i].Name, listing.Err)
		for _, name := range slices.Sorted(maps.Keys(listing.SetAside)) {
			up.add("tool "+name, listing.SetAside[name])
		}
	}
}
