package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/flowfleet/flowfleet/harness/tools"
)

// list asks the server for its tools, and makes them the listing.
func (s *Server) list(ctx context.Context, live *session) error {
	// A write to a program that has stopped reading does not heed ctx.
	defer context.AfterFunc(ctx, func() {
		if live.calls.Load() == 0 {
			live.end(context.Cause(ctx))
		}
	})()
	listing, count := new(tools.Listing), 0
	for offered, err := range live.Tools(context.WithValue(ctx, deliveryKey{}, &delivery{list: true}), nil) {
		if err != nil {
			return fmt.Errorf("list its tools: %w", explain(ctx, err, nil))
		}
		if count++; count > tools.MaxListed {
			return fmt.Errorf("it lists more than %d tools", tools.MaxListed)
		}
		if why, unreadable := offered.Meta[unreadableKey]; unreadable {
			listing.Refuse(s.Prefix()+offered.Name, fmt.Errorf("its entry in the list is malformed: %v", why))
		} else {
			listing.Add(s.tool(offered))
		}
	}
	for _, name := range slices.AppendSeq(slices.Clone(s.cfg.Expect), maps.Keys(s.cfg.Adjust)) {
		if !listing.Has(name) && listing.SetAside[name] == nil {
			listing.Refuse(name, errors.New("the config names it, but the server does not list it"))
		}
	}
	before := s.listing.Swap(listing)
	for name, why := range listing.SetAside {
		if before.SetAside[name] == nil {
			s.log.Warn("an MCP tool is set aside", "tool", name, "error", why)
		}
	}
	return nil
}

func (s *Server) tool(offered *sdk.Tool) tools.Tool {
	tool := tools.Tool{
		Name: s.Prefix() + offered.Name, Description: offered.Description, Timeout: s.cfg.Timeout,
		Run: func(ctx context.Context, call tools.Call) (string, error) { return s.call(ctx, offered.Name, call) },
	}
	if offered.InputSchema != nil {
		// The SDK has made a map of it. Sorted, it is the same on every worker.
		tool.InputSchema, _ = json.Marshal(offered.InputSchema, json.Deterministic(true))
	}
	if hints := offered.Annotations; hints != nil {
		tool.Idempotent = hints.IdempotentHint && s.cfg.TrustAnnotations
		if hints.ReadOnlyHint {
			tool.Claim, tool.Unverified = tools.Shared, !s.cfg.TrustAnnotations
		}
	}
	safe, plain := tools.Names(tool.Name)
	for _, name := range slices.Compact([]string{plain, safe}) {
		if adjust := s.cfg.Adjust[name]; adjust != nil {
			adjust(&tool)
		}
	}
	return tool
}
