// Package fake is a runtime that follows a script, for tests and demonstrations.
package fake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A Step is the answer to one request: Err if it is set, and otherwise Result. The result's text
// is streamed in either case, so a step with both fails partway through a reply.
type Step struct {
	// Result gets its role, stop reason, model and tool call IDs filled in where they are empty.
	Result runtimes.Result
	Err    error
}

// Say is a step that answers with text.
func Say(text string) Step {
	return Step{Result: runtimes.Result{Message: runtimes.Message{Content: runtimes.Text(text)}}}
}

// Call is a step that asks for one tool, with its arguments as JSON.
func Call(name, args string) Step { return Calls(runtimes.ToolCall{Name: name, Args: args}) }

// Calls is a step that asks for several tools at once.
func Calls(calls ...runtimes.ToolCall) Step {
	return Step{Result: runtimes.Result{Message: runtimes.Message{ToolCalls: calls}}}
}

// Fail is a step that returns err, which should be a [*runtimes.Failure].
func Fail(err error) Step { return Step{Err: err} }

// A Runtime answers each request with its next step, and fails once there is none.
type Runtime struct {
	mu       sync.Mutex
	steps    []Step
	requests []runtimes.Request
	batches  int
}

// New returns a runtime that will take the steps in order.
func New(steps ...Step) *Runtime { return &Runtime{steps: slices.Clone(steps)} }

// Add puts more steps at the end of the script.
func (r *Runtime) Add(steps ...Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, steps...)
}

// Requests returns the requests received so far, in order.
func (r *Runtime) Requests() []runtimes.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Stream implements [runtimes.Runtime], a word to each delta. No bytes leave the process, so
// BeforeSend is not called. A call that is already cancelled is not recorded and takes no step.
func (r *Runtime) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	if ctx.Err() != nil {
		return nil, runtimes.Cancelled()
	}
	if err := req.Check(); err != nil {
		return nil, err
	}
	r.mu.Lock()
	step, number := r.take(*req)
	r.mu.Unlock()
	message := step.Result.Message
	for _, whole := range []runtimes.Delta{{Text: message.Reasoning, Kind: runtimes.DeltaReasoning}, {Text: message.Content.String()}} {
		for word := range strings.SplitAfterSeq(whole.Text, " ") {
			if word != "" {
				emit(runtimes.Delta{Text: word, Kind: whole.Kind})
			}
			if ctx.Err() != nil {
				return nil, runtimes.Cancelled()
			}
		}
	}
	return step.answer(req, number)
}

func (s Step) answer(req *runtimes.Request, number int) (*runtimes.Result, error) {
	if s.Err != nil {
		return nil, s.Err
	}
	result := complete(s.Result, req.Model, number)
	if err := req.CheckOutput(result); err != nil {
		return nil, err
	}
	return result, nil
}

// Capabilities lets the runtime stand in for any other, under a contract too.
func (*Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		OutputLimit: runtimes.Native, StructuredTools: runtimes.Native, MaxBatchSize: MaxBatchSize,
		FreeToolChoice: true, Streaming: true, Images: true, Abort: true, Usage: true,
	}
}

// take records a request, and returns its step and its number, counting from 1. The caller holds
// the lock.
func (r *Runtime) take(req runtimes.Request) (Step, int) {
	// The caller may reuse its slices for the next turn.
	req.Messages, req.Tools = slices.Clone(req.Messages), slices.Clone(req.Tools)
	r.requests = append(r.requests, req)
	number := len(r.requests)
	if len(r.steps) == 0 {
		return Fail(runtimes.Failf(runtimes.RuntimeFailure, "the fake runtime has no step left for request %d", number)), number
	}
	step := r.steps[0]
	r.steps = r.steps[1:]
	return step, number
}

func complete(result runtimes.Result, model string, number int) *runtimes.Result {
	message := &result.Message
	message.Role = runtimes.RoleAssistant
	message.Content, message.ToolCalls = slices.Clone(message.Content), slices.Clone(message.ToolCalls)
	for i := range message.ToolCalls {
		if call := &message.ToolCalls[i]; call.ID == "" {
			call.ID = fmt.Sprintf("call_%d_%d", number, i+1)
		}
	}
	if result.Stop == "" {
		result.Stop = runtimes.StopEnd
		if len(message.ToolCalls) > 0 {
			result.Stop = runtimes.StopToolCalls
		}
	}
	if result.Model == "" {
		result.Model, result.ModelSource = model, runtimes.ModelConfigured
	} else if result.ModelSource == "" {
		result.ModelSource = runtimes.ModelReported
	}
	return &result
}
