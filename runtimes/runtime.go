// Package runtimes is one way to call a model, whoever serves it.
//
// A [Runtime] carries one request to one provider and reports what happened. It never chooses a
// model, retries or looks for credentials: those decisions belong to its caller, which has to
// account for every request that leaves the process.
package runtimes

import "context"

// A Runtime calls the models of one provider. It is safe for concurrent use.
type Runtime interface {
	// Stream makes at most one provider request. It passes each fragment of the reply to emit, in
	// order and on the calling goroutine, and returns the whole reply. Half a reply is never a
	// success. Errors should be a [*Failure]; any other is taken as final.
	Stream(ctx context.Context, req *Request, emit func(Delta)) (*Result, error)
	// Capabilities says what the runtime can be relied on for. It does not change.
	Capabilities() Capabilities
}

// Func lets an ordinary function be a [Runtime], which declares no capabilities.
type Func func(ctx context.Context, req *Request, emit func(Delta)) (*Result, error)

// Stream calls f.
func (f Func) Stream(ctx context.Context, req *Request, emit func(Delta)) (*Result, error) {
	return f(ctx, req, emit)
}

// Capabilities promises nothing.
func (Func) Capabilities() Capabilities { return Capabilities{} }

// Invoke calls rt and waits for the whole reply.
func Invoke(ctx context.Context, rt Runtime, req *Request) (*Result, error) {
	return rt.Stream(ctx, req, func(Delta) {})
}

// A Batcher is a [Runtime] whose provider takes several requests in one operation. Concurrent
// calls do not count as one.
type Batcher interface {
	Runtime
	// InvokeBatch returns an outcome for each of at most [Capabilities.MaxBatchSize] requests, in
	// their order. An error means that the operation failed as a whole.
	InvokeBatch(ctx context.Context, reqs []*Request) ([]Outcome, error)
}

// An Outcome is what came of one request in a batch. Exactly one of its fields is set.
type Outcome struct {
	Result  *Result  `json:"result,omitzero"`
	Failure *Failure `json:"failure,omitzero"`
}
