// Package batch runs a file of requests on a fleet. It keeps no state: every line has a run id that
// is the same each time, and the fleet answers an id that it knows with the run that it has.
package batch

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
)

// maxBytesInFlight bounds the requests that are held at once, however large they are.
const maxBytesInFlight = 128 << 20

// Options are a batch's settings.
type Options struct {
	// Name begins the ids that come from content.
	Name string
	// Concurrency is the most runs that may be unfinished at once.
	Concurrency int
	// RetryFailed gives one more run to each line whose latest has failed.
	RetryFailed bool

	// These apply to the lines that do not say.
	Agent, Flow, Session, Model string
	Contract                    *contract.Policy
}

type batch struct {
	Options
	fleet  *client.Client
	report *Report
	stop   context.CancelCauseFunc
	// reached is set once the fleet has answered. From then on, silence is an outage to wait out.
	reached atomic.Bool
	turns   turns
}

// Run reports on every line of the file. It returns an error only if it could not get to the end,
// and then leaves the runs that it has started to go on.
func Run(ctx context.Context, fleet *client.Client, file io.Reader, opts Options, report *Report) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	b := &batch{Options: opts, fleet: fleet, report: report, stop: stop, turns: turns{last: map[string]chan struct{}{}}}

	// A read from a pipe cannot be interrupted, so it is not waited for once ctx has ended.
	done := make(chan error, 1)
	go func() { done <- b.feed(ctx, file) }()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func (b *batch) feed(ctx context.Context, file io.Reader) error {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	parser, room := newParser(b.Options), semaphore.NewWeighted(maxBytesInFlight)
	empty := true
	for r, err := range records(file) {
		if err != nil {
			return err
		}
		empty = false
		if ctx.Err() != nil {
			return nil
		}
		j, err := parser.parse(r)
		if err != nil {
			b.refuse(r.line, err)
			continue
		}
		if j.repeats != 0 {
			b.report.repeat(j)
			continue
		}
		share := int64(max(len(r.text), maxBytesInFlight/b.Concurrency))
		if err := room.Acquire(ctx, share); err != nil {
			return err
		}
		turn := b.turns.take(j.request.Session)
		jobs.Go(func() {
			defer room.Release(share)
			b.work(ctx, j, turn)
		})
	}
	if empty {
		return errors.New("the input has no requests")
	}
	return nil
}

func (b *batch) work(ctx context.Context, j *job, turn turn) {
	defer turn.pass()
	outcome, reused, err := b.latest(ctx, j, turn)
	switch {
	case ctx.Err() != nil:
	case err == nil:
		b.check(b.report.outcome(j.line, outcome, reused))
	case aboutTheLine(err):
		b.refuse(j.line, err)
	default:
		b.stop(err)
	}
}

func (b *batch) refuse(line int, err error) {
	b.check(b.report.refusal(line, flow.AsError(err, flow.CodeInvalidRequest)))
}

// check stops the batch if its output is lost: there is no use in paying for more.
func (b *batch) check(err error) {
	if err != nil {
		b.stop(err)
	}
}
