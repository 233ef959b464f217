package bridge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/receipt"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// judge holds the program's result to what a [runtimes.Runtime] promises.
func (x *exchange) judge(exit process.Exit) (*runtimes.Result, error) {
	switch {
	case exit.Code < 0:
		return nil, x.fault("was ended by a signal")
	case exit.Code > 0:
		return nil, x.fault(fmt.Sprint("exited with the code ", exit.Code, "; run it by hand to see its stderr"))
	case x.result == nil:
		return nil, x.fault("exited without a result")
	}
	result := x.result
	receipt.Settle(result, x.req.Model, x.req.MaxOutputTokens)
	m := &result.Message
	m.Role, m.Origin, m.ToolCallID, m.IsError = runtimes.RoleAssistant, "", "", false
	switch result.Stop {
	case runtimes.StopLength, runtimes.StopRefusal:
		m.ToolCalls = nil
	case runtimes.StopEnd, runtimes.StopToolCalls:
		if len(m.ToolCalls) > 0 {
			result.Stop = runtimes.StopToolCalls
		}
	default:
		return nil, x.fault("gave a result whose stop is not end, tool_calls, length or refusal")
	}
	if m.Opaque != "" || slices.ContainsFunc(m.ToolCalls, func(c runtimes.ToolCall) bool { return c.Opaque != "" }) {
		m.Origin = origin(x.req.Model)
	}

	rest, continues := strings.CutPrefix(m.Content.String(), x.streamed.String())
	if !continues {
		return nil, x.fault("gave a result whose text does not begin with its deltas")
	}
	if failure := x.checkShape(result); failure != nil {
		failure.Usage = result.Usage
		return nil, failure
	}
	x.pass(runtimes.DeltaAnswer, rest)
	return result, nil
}

// checkShape checks the tool calls and whatever the request demanded. The arguments of a call that
// the model chose to make are its caller's to check, which can tell the model what is wrong.
func (x *exchange) checkShape(result *runtimes.Result) *runtimes.Failure {
	req, calls := x.req, result.Message.ToolCalls
	misfit := receipt.Misfit(x.rt.program.Name())
	switch {
	case result.Stop == runtimes.StopToolCalls && len(calls) == 0:
		return x.fault("stopped for tool calls, and gave none")
	case result.Stop == runtimes.StopEnd && req.ToolChoice.Forced():
		return misfit
	case result.Stop == runtimes.StopEnd && len(req.OutputSchema) > 0 &&
		runtimes.ValidateJSON(req.OutputSchema, jsontext.Value(result.Message.Content.String())) != nil:
		return misfit
	}
	seen := map[string]bool{"": true}
	for _, call := range calls {
		if seen[call.ID] || call.Name == "" {
			return x.fault("gave a tool call without a name, or without an id of its own")
		}
		seen[call.ID] = true
		if req.ToolChoice.Mode == runtimes.ChooseTool && !answersChoice(req, call) {
			return misfit
		}
	}
	return nil
}

// answersChoice reports whether call is of the tool that req chose, with arguments that fit it.
func answersChoice(req *runtimes.Request, call runtimes.ToolCall) bool {
	return call.Name == req.ToolChoice.Name && slices.ContainsFunc(req.Tools, func(tool runtimes.Tool) bool {
		return tool.Name == call.Name && runtimes.ValidateJSON(tool.InputSchema, jsontext.Value(call.Args)) == nil
	})
}
