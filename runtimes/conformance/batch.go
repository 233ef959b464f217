package conformance

import (
	"context"
	"slices"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A Probe is a batch for [CheckBatch] to send.
type Probe struct {
	Requests []*runtimes.Request
	// Matches, if set, reports whether an outcome is the one for the request at that index. Without
	// it, only the number of outcomes can show that they correspond.
	Matches func(index int, outcome runtimes.Outcome) bool
	// Partial means that some of the requests are meant to fail, and some to succeed.
	Partial bool
}

// CheckBatch sends one batch, and checks that each request gets a typed outcome in its own place.
func CheckBatch(ctx context.Context, rt runtimes.Runtime, probe Probe) Report {
	var r Report
	batcher, ok := rt.(runtimes.Batcher)
	if !ok {
		r.add("physical-batch-declaration", false, "the runtime does not batch")
		return r
	}
	r.checkBatchDeclaration(rt)
	n, most := len(probe.Requests), rt.Capabilities().MaxBatchSize
	r.add("request-count", n > 0 && n <= most, "the probe has %d requests, and may have 1 to %d", n, most)
	if r.Err() != nil {
		return r
	}
	outcomes, err := batcher.InvokeBatch(ctx, probe.Requests)
	if err != nil {
		r.add("invoke-batch", false, "the batch failed with %s", codeOf(err))
		return r
	}
	var placed, results, failures int
	for i, o := range outcomes {
		if i < n && (probe.Matches == nil || probe.Matches(i, o)) {
			placed++
		}
		switch {
		case o.Result != nil && o.Failure == nil && wellFormed(o.Result):
			results++
		case o.Result == nil && o.Failure != nil && slices.Contains(codes, o.Failure.Code):
			failures++
		}
	}
	r.add("positional-correspondence", len(outcomes) == n && placed == n, "%d requests gave %d outcomes, %d of them in place", n, len(outcomes), placed)
	r.add("typed-outcomes", results+failures == len(outcomes), "%d outcomes hold %d results and %d typed failures", len(outcomes), results, failures)
	if probe.Partial {
		r.add("partial-item-failure", results > 0 && failures > 0, "%d requests succeeded and %d failed", results, failures)
	}
	return r
}
