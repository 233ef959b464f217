package batch

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	firstPause, lastPause = 50 * time.Millisecond, 2 * time.Second
	// A run that takes a while is asked how it stands, ever less often.
	firstLook, lastLook = time.Second, 8 * time.Second
)

// latest returns the outcome of a line's run or, if that failed, of its latest retry. It starts at
// most one retry. Reused means that an earlier command started the run.
func (b *batch) latest(ctx context.Context, j *job, turn turn) (outcome *flow.Outcome, reused bool, err error) {
	if err := turn.await(ctx); err != nil {
		return nil, false, err
	}
	for n, req, mayRetry := 1, j.request, b.RetryFailed; ; n++ {
		handle, err := persist(ctx, b, j, func() (*client.FlowHandle, error) { return b.fleet.Submit(ctx, req) })
		if err != nil {
			return nil, false, err
		}
		// A run that was there already may have failed, and then its retry is this line's turn.
		if !handle.Duplicate || !mayRetry {
			turn.pass()
		}
		if outcome, err = b.wait(ctx, j, handle); err != nil || outcome.Status != flow.StatusFailed {
			return outcome, handle.Duplicate, err
		}

		req.RunID = retryID(j.request.RunID, n)
		_, err = persist(ctx, b, j, func() (*flow.Outcome, error) { return b.fleet.Get(ctx, req.RunID) })
		switch {
		case err == nil:
		case !flow.HasCode(err, flow.CodeUnknownRun):
			return nil, false, err
		case mayRetry:
			mayRetry = false
		default:
			return outcome, handle.Duplicate, nil
		}
	}
}

// wait returns a run's outcome, and meanwhile keeps the report told of where the run stands.
func (b *batch) wait(ctx context.Context, j *job, handle *client.FlowHandle) (*flow.Outcome, error) {
	b.report.stands(j.line, standing{})
	looking, stopLooking := context.WithCancel(ctx)
	looked := make(chan struct{})
	defer func() {
		stopLooking()
		<-looked
	}()
	go func() {
		defer close(looked)
		for pause := firstLook; sleep(looking, pause) == nil; pause = min(2*pause, lastLook) {
			switch run, err := b.fleet.Status(looking, handle.RunID); {
			case away(err):
				b.report.stands(j.line, standing{heldBy: flow.CodeUnavailable})
			case err == nil && !run.Status.Over():
				b.report.stands(j.line, standing{runID: run.RunID, status: run.Status, waitingFor: run.WaitingFor})
			}
		}
	}()
	return persist(ctx, b, j, func() (*flow.Outcome, error) { return handle.Wait(ctx) })
}

// persist repeats a call for as long as the fleet is busy or away.
func persist[T any](ctx context.Context, b *batch, j *job, call func() (T, error)) (T, error) {
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		reply, err := call()
		refusal, refused := errors.AsType[*flow.Error](err)
		if err == nil || refused {
			b.reached.Store(true)
		}
		switch {
		case refused && refusal.Retryable:
			b.report.stands(j.line, standing{heldBy: refusal.Code})
		case b.reached.Load() && away(err):
			b.report.stands(j.line, standing{heldBy: flow.CodeUnavailable})
		default:
			return reply, err
		}
		if err := sleep(ctx, pause); err != nil {
			return reply, err
		}
	}
}

func away(err error) bool {
	return errors.Is(err, client.ErrNoCoordinator) || errors.Is(err, nats.ErrTimeout) || errors.Is(err, nats.ErrReconnectBufExceeded)
}

// aboutTheLine reports whether other lines may fare better than the one that met the error.
func aboutTheLine(err error) bool {
	refusal, refused := errors.AsType[*flow.Error](err)
	return refused && refusal.Code != flow.CodeUnknownTenant && refusal.Code != flow.CodeForbidden
}

// sleep waits for about d, so that lines which started together do not ask together.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d/2 + rand.N(d)):
	case <-ctx.Done():
	}
	return ctx.Err()
}
