package orchestrator

import (
	"context"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
)

func meeting(session, text string, onBusy flow.OnBusy) flow.Request {
	return flow.Request{Input: flow.Prompt(text), Session: session, OnBusy: onBusy}
}

func TestRejectNeedsNoFreeSlot(t *testing.T) {
	f, model := newFleet(t), newGated()
	first := f.submit(ask("a"))
	for _, state := range []string{"queued", "running"} {
		rejected := f.run(meeting(first.Session, "b", flow.BusyReject))
		check.Equal(t, "the error behind a "+state+" run", []any{rejected.Status, rejected.Error.Code, rejected.Error.Retryable}, []any{flow.StatusFailed, flow.CodeSessionConflict, true})
		if state == "queued" {
			f.addWorker(model, worker.Config{Slots: 1})
			receive(f, model.arrived)
		}
	}
	model.pass <- struct{}{}
	f.wait(first)
	for _, want := range []string{"a c", "a c c", "a c c c"} { // each follows the outcome of the last at once
		model.pass <- struct{}{}
		check.Equal(t, "the answer in a free session", f.run(meeting(first.Session, "c", flow.BusyReject)).FinalText, want)
	}
}

func TestInterruptCancelsTheEarlierRunsAndKeepsTheirText(t *testing.T) {
	f, writing := newFleet(t), make(chan struct{})
	f.addWorker(runtimes.Func(func(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
		if len(req.Messages) > 1 {
			return echo(ctx, req, emit)
		}
		emit(runtimes.Delta{Text: "Once upon"})
		close(writing)
		<-ctx.Done()
		return nil, ctx.Err()
	}), worker.Config{Slots: 1})
	running, queued := f.submit(meeting("s", "a", "")), f.submit(meeting("s", "b", ""))
	receive(f, writing)

	check.Equal(t, "the new run's answer", f.run(meeting("s", "c", flow.BusyInterrupt)).FinalText, "a c")
	check.Equal(t, "the earlier runs", []flow.Status{f.wait(running).Status, f.wait(queued).Status}, []flow.Status{flow.StatusCancelled, flow.StatusCancelled})
	partial := collect(t, f.Transcript(f.ctx, flow.TranscriptQuery{Session: "s"}))[1]
	check.Equal(t, "what is kept", []any{partial.Content.String(), partial.Incomplete}, []any{"Once upon", true})
}

// Each worker goes on from the state that it last left, which the other has since outdated or which has been erased.
func TestAWarmSessionIsNoStaleOne(t *testing.T) {
	f := newFleet(t)
	f.addWorker(echo, worker.Config{})
	f.addWorker(echo, worker.Config{Pool: "gpu"})
	say := func(text, flowID string) string {
		return f.run(flow.Request{Input: flow.Prompt(text), Session: "s", FlowID: flowID}).FinalText
	}
	check.Equal(t, "the answers", []string{say("a", ""), say("b", ""), say("c", "heavy"), say("d", ""), say("e", "heavy")}, []string{"a", "a b", "a b c", "a b c d", "a b c d e"})
	_, err := f.Delete(f.ctx, flow.DeleteRequest{Session: "s"})
	check.OK(t, err)
	check.Equal(t, "the answers after a delete", []string{say("x", ""), say("y", "heavy")}, []string{"x", "x y"})
}
