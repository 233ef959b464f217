package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sourcegraph/conc/panics"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A dispatch is a pass on its way through the gate.
type dispatch struct {
	Pass
	gate     *Gate
	provider runtimes.Provider
	facts    runtimes.ModelFacts
	call     flow.Call

	// rationed means that the output limit is what the run's budget can pay for.
	rationed bool
	// shared means that the call counts against its tenant's budget.
	shared    bool
	screen    screen
	requestID string
	meter     meter
	// firstToken is how long the provider took to begin its reply.
	firstToken time.Duration
	// refused is why the request's bytes were not let out. sent is what they were, if not as in call.
	refused *flow.Error
	sent    *flow.Call
}

// send makes a call that has passed and whose start is stored, and says how it ended.
func (d *dispatch) send(ctx context.Context) *journal.CallEnd {
	d.requestID, d.meter = d.Journal.State().RequestID(), meter{limit: d.call.MaxOutputTokens}
	d.screen = newScreen(d.Guard)
	ctx, span := d.Tracer.Chat(ctx, d.call.Provider, d.call.Model, d.call.MaxOutputTokens)
	result, err := d.stream(ctx)
	end := &journal.CallEnd{Outcome: flow.CallError, Sent: d.sent, FirstToken: d.firstToken, Spend: d.estimate(d.meter.bytes)}
	switch {
	case d.refused != nil:
		end.Fault = &journal.Fault{Error: *d.refused}
	case err == nil || d.meter.overrun:
		d.complete(end, result)
		span.Replied(end.Result.Model, string(end.Result.Stop), end.Result.Usage.Prompt(), end.Result.Usage.Output)
		span.End("")
		return end
	case ctx.Err() != nil:
		end.Outcome = flow.CallAborted
		if _, text := d.Listener.Partial(); final(context.Cause(ctx)) && strings.TrimSpace(text) != "" {
			end.Partial = text // no other attempt will replace what the user has seen
		}
		span.End(string(runtimes.Aborted))
		return end
	default:
		failure := runtimes.AsFailure(err)
		if end.Fault = fault(failure); failure.Usage.Total() > 0 {
			end.Spend = d.spend(failure.Usage, flow.UsageReported)
		}
	}
	if d.meter.bytes == 0 && end.Spend.UsageSource == flow.UsageEstimated { // it failed before it could be billed
		end.Spend = d.spend(runtimes.Usage{}, flow.UsageEstimated)
	}
	span.End(string(end.Fault.Error.Code))
	return end
}

// final reports whether a run that is interrupted for this cause is at its end.
func final(cause error) bool {
	_, stopped := errors.AsType[*Stopped](cause)
	return stopped || errors.Is(cause, ErrCancelled)
}

// stream calls a runtime that may be the embedding program's own, and so is trusted with little.
func (d *dispatch) stream(ctx context.Context) (result *runtimes.Result, err error) {
	ctx, cutOff := context.WithCancel(ctx)
	defer cutOff()
	d.Request.BeforeSend = func(payload runtimes.Payload) error { return d.beforeSend(ctx, payload) }
	began := time.Now()
	emit := func(delta runtimes.Delta) {
		if d.Progress(); d.firstToken == 0 {
			d.firstToken = time.Since(began)
		}
		// Some servers do not count reasoning against the limit. Only a contract insists on that.
		if delta.Kind != runtimes.DeltaReasoning || len(d.gate.contracts) > 0 {
			delta.Text = d.meter.admit(delta.Text)
		}
		d.show(d.screen.write(delta))
		if d.meter.overrun {
			cutOff()
		}
	}
	if panicked := panics.Try(func() { result, err = d.provider.Runtime.Stream(ctx, &d.Request, emit) }); panicked != nil {
		d.Log.Error("a runtime or an observer panicked", "panic", panicked.Value, "stack", string(panicked.Stack))
		return nil, errors.New("the call panicked; the worker's log has the details")
	}
	if err == nil && result == nil {
		return nil, fmt.Errorf("the runtime of %s returned neither a reply nor an error", d.Model)
	}
	return result, err
}

func (d *dispatch) show(delta runtimes.Delta) {
	if delta.Text != "" && delta.Kind != runtimes.DeltaToolCall && d.Purpose != flow.PurposeSummary {
		d.Listener.Stream(d.requestID, delta)
	}
}

// complete fills in the end of a call that gave a reply, or that was cut off and gives what it had.
func (d *dispatch) complete(end *journal.CallEnd, result *runtimes.Result) {
	reply := *cmp.Or(result, &runtimes.Result{})
	if d.meter.overrun {
		_, text := d.Listener.Partial()
		reply.Message, reply.Stop = runtimes.Message{Content: runtimes.Text(text)}, runtimes.StopLength
	}
	reply.Message.Role = runtimes.RoleAssistant
	reply.Model = cmp.Or(reply.Model, d.call.Model)
	reply.ModelSource = cmp.Or(reply.ModelSource, runtimes.ModelConfigured)

	limit := d.meter.limit
	end.Outcome, end.Result = flow.CallCompleted, &reply
	if end.Breached = d.meter.overrun || limit > 0 && reply.Usage.Output > limit; end.Breached {
		d.Log.Warn("a provider ignored the output limit", "model", d.Model.String(), "limit", limit, "cut_off", d.meter.overrun)
	}
	if reply.Usage.Total() > 0 {
		end.Spend = d.spend(reply.Usage, flow.UsageReported)
	} else {
		end.Spend = d.estimate(max(d.meter.bytes, size(&reply.Message)))
	}
	if reply.CostUSD != nil {
		end.Spend.Cost, end.Spend.Surcharge = flow.Cost{USD: *reply.CostUSD, Status: flow.CostComplete}, 0
	}

	reply.Message.ToolCalls = identified(reply.Message.ToolCalls)
	if end.Aside = d.Purpose == flow.PurposeSummary; end.Aside || d.Purpose == flow.PurposeGrace {
		reply.Message.ToolCalls = nil // it was told to call none, and there is no turn left to run them in
	}
	end.Findings = d.screen.review(&reply, d.show)
}

// identified returns a copy of the calls in which each has an id of its own. The journal goes by those.
func identified(calls []runtimes.ToolCall) []runtimes.ToolCall {
	calls, taken := slices.Clone(calls), map[string]bool{"": true}
	for i := range calls {
		for taken[calls[i].ID] {
			calls[i].ID += "_" + strconv.Itoa(i)
		}
		taken[calls[i].ID] = true
	}
	return calls
}

// fault says what a failure leaves worth trying. A request that one model calls bad is not shown
// to the next.
func fault(failure *runtimes.Failure) *journal.Fault {
	f := &journal.Fault{
		Error:      flow.Error{Code: flow.Code(failure.Code), Message: failure.Message, Retryable: failure.Retryable},
		Again:      failure.Retryable && failure.Cause != runtimes.CauseExhausted,
		RetryAfter: failure.RetryAfter,
		Elsewhere:  failure.Code != runtimes.InvalidRequest || failure.Cause == runtimes.CauseNoSuchModel,
	}
	if failure.Cause == runtimes.CauseOverflow {
		f.Error.Code = flow.CodeInputTooLarge
	}
	return f
}
