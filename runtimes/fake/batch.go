package fake

import (
	"context"

	"github.com/flowfleet/flowfleet/runtimes"
)

// MaxBatchSize is the most requests that a batch may hold.
const MaxBatchSize = 100

// InvokeBatch implements [runtimes.Batcher]. The requests take consecutive steps, and a step that
// fails costs only its own request. A batch that is refused takes none.
func (r *Runtime) InvokeBatch(ctx context.Context, reqs []*runtimes.Request) ([]runtimes.Outcome, error) {
	if ctx.Err() != nil {
		return nil, runtimes.Cancelled()
	}
	if len(reqs) == 0 || len(reqs) > MaxBatchSize {
		return nil, runtimes.Failf(runtimes.InvalidRequest, "a batch must hold 1 to %d requests, not %d", MaxBatchSize, len(reqs))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches++
	outcomes := make([]runtimes.Outcome, len(reqs))
	for i, req := range reqs {
		err := req.Check()
		if err == nil {
			step, number := r.take(*req)
			outcomes[i].Result, err = step.answer(req, number)
		}
		if err != nil {
			outcomes[i].Failure = runtimes.AsFailure(err)
		}
	}
	return outcomes, nil
}

// Batches returns how many batches have been taken.
func (r *Runtime) Batches() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.batches
}
