package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/flowfleet/flowfleet/harness/tools"
)

// call calls a tool by the server's name for it. It is sent again only if it never arrived.
func (s *Server) call(ctx context.Context, name string, call tools.Call) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	params := &sdk.CallToolParams{Name: name, Arguments: call.Args, Meta: meta(call)}
	for tries := 1; ; tries++ {
		live, err := s.acquire(ctx)
		if err != nil {
			return "", s.notCalled(err)
		}
		var sent delivery
		result, err := live.CallTool(context.WithValue(ctx, deliveryKey{}, &sent), params)
		live.calls.Add(-1)
		if errors.Is(err, sdk.ErrConnectionClosed) || errors.Is(err, syscall.EPIPE) {
			live.end(err)
		}
		switch refusal := refusalIn(err); {
		case err == nil:
			s.Refresh(ctx) // The call may have changed which tools there are.
			return render(result, call.Images)
		case sent.requests.Load() == 0 && !live.alive() && tries == 1:
		case sent.requests.Load() == 0:
			return "", s.notCalled(err)
		case refusal != nil:
			return "", s.cfg.redacted(fmt.Errorf("the MCP server %s answered with error %d: %w", s.cfg.Name, refusal.Code, refusal))
		default:
			s.doubt()
			return "", fmt.Errorf("the call was %w: the MCP server %s gave no answer: %w", tools.ErrInterrupted, s.cfg.Name, s.cfg.redacted(err))
		}
	}
}

func (s *Server) notCalled(why error) error {
	return fmt.Errorf("the call was not made, as the MCP server %s is unavailable: %w", s.cfg.Name, s.cfg.redacted(why))
}

// refusalIn returns the error with which the server answered, or nil. Both this SDK and proxies
// built on others use the codes just below -32000 for a lost connection or a timeout.
func refusalIn(err error) *jsonrpc.Error {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || slices.Contains([]int64{-32000, -32001, -32004, -32005}, refusal.Code) {
		return nil
	}
	return refusal
}

func meta(call tools.Call) sdk.Meta {
	m := sdk.Meta{
		"flowfleet/idempotency_key": call.IdempotencyKey,
		"flowfleet/tenant":          call.Tenant,
		"flowfleet/agent":           call.Agent,
		"flowfleet/run_id":          call.RunID,
		"flowfleet/workspace":       call.Sandbox.Dir(),
		"traceparent":               call.Traceparent,
	}
	maps.DeleteFunc(m, func(_ string, value any) bool { return value == "" })
	return m
}
