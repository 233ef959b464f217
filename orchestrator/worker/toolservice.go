package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
)

// listTimeout is how long a tenant's service has to list its tools.
const listTimeout = 5 * time.Second

// A serviceTool is how a tenant's service describes one of its tools.
type serviceTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	InputSchema jsontext.Value `json:"input_schema,case:ignore"`
	Claim       string         `json:"claim"`
	Idempotent  bool           `json:"idempotent"`
	Approval    bool           `json:"approval"`
	Timeout     string         `json:"timeout"`
}

// listService returns the tools of the service that a run's request names.
func listService(ctx context.Context, conn *bus.Conn, run *flow.Run) (*tools.Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	service := conn.ToolService(run.Tenant, run.Request.ToolService)
	described, err := service.List(ctx, run.Trace)
	if err == nil && len(described) > tools.MaxListed {
		err = fmt.Errorf("it lists more than %d", tools.MaxListed)
	}
	if err != nil {
		return nil, flow.Errorf(flow.CodeUnavailable, "the tool service %s did not give its tools: %.500v", run.Request.ToolService, err)
	}
	listing := new(tools.Listing)
	for _, description := range described {
		if ctx.Err() != nil { // Checking schemas is work that the tenant chooses.
			return nil, flow.Errorf(flow.CodeUnavailable, "the tool service %s took too long to list", run.Request.ToolService)
		}
		if tool, err := toolOf(description, service, run); err != nil {
			listing.Refuse(tool.Name, err)
		} else {
			listing.Add(tool)
		}
	}
	return listing, nil
}

// toolOf returns at least the tool's name, if it has one.
func toolOf(description jsontext.Value, service bus.ToolService, run *flow.Run) (tool tools.Tool, err error) {
	var t serviceTool
	if err = json.Unmarshal(description, &t); err == nil { // A misspelt approval must not run without it.
		err = codec.JSON.UnmarshalStrict(description, &t)
	}
	tool = tools.Tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema, Idempotent: t.Idempotent, Approval: t.Approval}
	if err != nil {
		return tool, err
	}
	if err := flow.CheckName(t.Name); err != nil { // It becomes part of a subject.
		return tool, fmt.Errorf("its name %w", err)
	}
	if t.Claim == "shared" {
		tool.Claim = tools.Shared
	} else if t.Claim != "" && t.Claim != "global" {
		return tool, errors.New("its claim must be shared or global")
	}
	if tool.Timeout, err = time.ParseDuration(cmp.Or(t.Timeout, "0")); err != nil {
		return tool, errors.New("its timeout must be a duration, such as 90s")
	}
	tool.Run = func(ctx context.Context, call tools.Call) (string, error) {
		result, err := service.Call(ctx, t.Name, bus.ToolCall{
			Args: call.Args, IdempotencyKey: call.IdempotencyKey, Agent: call.Agent, RunID: call.RunID,
			Session: run.Session, Workspace: run.Request.Workspace, Traceparent: call.Traceparent,
		})
		if errors.Is(err, bus.ErrUnanswered) {
			err = fmt.Errorf("the call was %w: %w", tools.ErrInterrupted, err)
		}
		return result, err
	}
	return tool, nil
}
