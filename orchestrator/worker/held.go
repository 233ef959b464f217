package worker

import (
	"context"
	"sync"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness"
	"github.com/flowfleet/flowfleet/orchestrator/session"
)

// heldRuns are the runs that this worker has claimed or is about to. A run is in here before its
// claim is stored, so whoever reads that claim and asks is told the truth.
type heldRuns struct {
	mu   sync.Mutex
	runs map[runKey]*heldRun
}

type runKey struct{ tenant, runID string }

type heldRun struct {
	cancel  context.CancelCauseFunc
	live    *bus.Live
	journal *session.Writer
}

// hold reports false if the run is held already, by way of another wake-up.
func (h *heldRuns) hold(run *flow.Run, held *heldRun) (release func(), ok bool) {
	key := runKey{run.Tenant, run.ID()}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.runs[key] != nil {
		return nil, false
	}
	if h.runs == nil {
		h.runs = map[runKey]*heldRun{}
	}
	h.runs[key] = held
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.runs, key)
	}, true
}

func (h *heldRuns) find(tenant, runID string) *heldRun {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.runs[runKey{tenant, runID}]
}

// answer replies to a coordinator or another worker.
func (w *Worker) answer(q bus.Question) bus.Answer {
	a := bus.Answer{Worker: w.info}
	a.Worker.Running, a.Worker.Draining = w.puller.Busy(), w.isStopping()
	held := w.held.find(q.Tenant, q.RunID)
	if held == nil {
		return a
	}
	a.Holds = true
	if q.Cancel {
		held.cancel(harness.ErrCancelled)
	}
	if q.Peek {
		a.RequestID, a.Text = held.live.Partial()
	}
	return a
}

// giveUpIfDeposed ends an attempt whose run was taken while this worker was frozen or cut off.
// Otherwise it would keep the run's wake-up alive for as long as its step lasts, and if the successor
// died meanwhile, no one would take over.
func (w *Worker) giveUpIfDeposed(wakeup *bus.Wakeup) {
	if held := w.held.find(wakeup.Tenant, wakeup.RunID); held != nil && held.journal.Deposed(w.aborted) {
		held.cancel(bus.ErrFenced)
	}
}
