package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sourcegraph/conc/panics"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

// storeTimeout is how long a call waits for the store. It outlasts a cluster's election.
const storeTimeout = 30 * time.Second

var errStopping = flow.Errorf(flow.CodeUnavailable, "the coordinator is stopping; send the request again")

func (c *Coordinator) handlers(ctx context.Context) map[flow.Verb]func(*bus.Call) {
	return map[flow.Verb]func(*bus.Call){
		flow.VerbSubmit:     func(call *bus.Call) { c.submit(ctx, call, c.replyWithReceipt) },
		flow.VerbRun:        func(call *bus.Call) { c.submit(ctx, call, c.replyWithOutcome) },
		flow.VerbGet:        handler(ctx, c, c.get),
		flow.VerbAnswer:     handler(ctx, c, c.answer),
		flow.VerbCancel:     handler(ctx, c, c.cancel),
		flow.VerbEvents:     handler(ctx, c, c.events),
		flow.VerbOutcomes:   handler(ctx, c, c.outcomes),
		flow.VerbList:       handler(ctx, c, c.list),
		flow.VerbTranscript: handler(ctx, c, c.transcript),
		flow.VerbAudit:      handler(ctx, c, c.audit),
		flow.VerbWorkers:    handler(ctx, c, c.workers),
		flow.VerbAgents:     handler(ctx, c, c.agents),
		flow.VerbApprove:    handler(ctx, c, c.approve),
		flow.VerbFiles:      handler(ctx, c, c.files),
		flow.VerbUsage:      handler(ctx, c, c.usage),
		flow.VerbDelete:     handler(ctx, c, c.delete),
		flow.VerbBlobPut:    handler(ctx, c, c.blobPut),
		flow.VerbBlobGet:    handler(ctx, c, c.blobGet),
	}
}

// handler adapts a function that replies to a decoded query, or returns why it cannot.
func handler[Query any](ctx context.Context, c *Coordinator, answer func(context.Context, *bus.Call, Query) error) func(*bus.Call) {
	return func(call *bus.Call) {
		c.spawn(ctx, call, func() error {
			if _, err := c.registry().Tenant(call.Tenant); err != nil {
				return err
			}
			var query Query
			if err := call.Decode(&query); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(ctx, storeTimeout)
			defer cancel()
			return answer(ctx, call, query)
		})
	}
}

// spawn does the work of a call in a goroutine of its own, and refuses the call if that fails.
func (c *Coordinator) spawn(ctx context.Context, call *bus.Call, work func() error) {
	started := c.calls.start(func() {
		if err := c.guard(work); err != nil {
			call.Refuse(c.refusal(ctx, err))
		}
	})
	if !started {
		call.Refuse(errStopping)
	}
}

// guard keeps one bad call from taking down the coordinator, and an embedded server with it.
func (c *Coordinator) guard(work func() error) (err error) {
	if panicked := panics.Try(func() { err = work() }); panicked != nil {
		c.log.Error("a call panicked", "panic", panicked.Value, "stack", string(panicked.Stack))
		return flow.Errorf(flow.CodeInternal, "the coordinator failed; its log has the details")
	}
	return err
}

// refusal words an error for the caller.
func (c *Coordinator) refusal(ctx context.Context, err error) *flow.Error {
	reason, known := errors.AsType[*flow.Error](err)
	switch {
	case known:
	case ctx.Err() != nil:
		reason = errStopping
	default:
		c.log.Error("a call failed", "error", err)
		reason = flow.Errorf(flow.CodeUnavailable, "the store failed: %v", err)
	}
	c.metrics.Refused(ctx, string(reason.Code))
	return reason
}

// calls tracks the goroutines of calls under way. NATS may still deliver a call after the service
// has stopped, which a bare WaitGroup would not allow.
type calls struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

func (c *calls) start(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.running.Go(work)
	}
	return !c.closed
}

func (c *calls) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.running.Wait()
}

// findRun reads the run that a call names.
func (c *Coordinator) findRun(ctx context.Context, call *bus.Call, runID string) (*flow.Run, error) {
	if err := flow.CheckRunID(runID); err != nil {
		return nil, err
	}
	for {
		reliable := c.store.Witness()
		run, err := c.store.Run(ctx, call.Tenant, runID)
		if !flow.HasCode(err, flow.CodeUnknownRun) || reliable(ctx) {
			return run, err
		}
	}
}
