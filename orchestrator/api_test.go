package orchestrator

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func TestLiveAndStoredEventsAgreeInBothEncodings(t *testing.T) {
	f := newFleet(t)
	model := fake.New()
	f.addWorker(model, worker.Config{})
	for _, encoding := range []codec.Encoding{codec.JSON, codec.Msgpack} {
		answer := fake.Say("It is noted")
		answer.Result.Usage = runtimes.Usage{Input: 7, Output: 3}
		model.Add(fake.Call("note", `{"text":"milk"}`), answer)
		c, req := f.client(client.Options{Encoding: encoding}), ask("Note milk")
		req.RunID, req.Metadata = fmt.Sprint("r", encoding), map[string]string{"order": "7"}
		live := f.subscribe(bus.EventsSubject("default", req.RunID))
		outcome, err := c.Run(f.ctx, req)
		check.OK(t, err)
		check.Equal(t, "the outcome", *outcome, flow.Outcome{
			RunID: req.RunID, Session: outcome.Session, Status: flow.StatusCompleted, FinalText: "It is noted",
			TerminateReason: flow.TerminateReason{Kind: flow.ReasonCompleted}, Attempts: 1, Iterations: 2, ToolCallsMade: 1,
			ToolTimeline: []flow.ToolInvocation{{Name: "note", Success: true}}, DurationMS: outcome.DurationMS,
			TotalTokens: 10, TokenBreakdown: answer.Result.Usage, ContextTokens: 10, EstimatedCost: &flow.Cost{Status: flow.CostUnknown},
			ServingProvider: "p", ServingModel: "m", ModelSource: runtimes.ModelConfigured, Metadata: req.Metadata,
		}, cmpopts.IgnoreFields(flow.ToolInvocation{}, "ID", "DurationMS"))

		var types []string
		for stored, err := range c.Handle(req.RunID).Events(f.ctx) {
			if check.OK(t, err); stored.Seq == 0 {
				continue
			}
			var event flow.Event
			for event.Seq == 0 {
				event = flow.Event{}
				check.OK(t, encoding.UnmarshalStrict(receive(f, live).Data, &event))
			}
			check.Equal(t, "the live event", event, stored)
			types = append(types, string(event.Type))
		}
		check.Equal(t, "the events", strings.Join(types, " "), "started provider_request provider_request_end tool_call_start tool_call_done "+
			"provider_request provider_request_end message context_gauge complete")
	}
}

func TestALateReaderGetsTheTextSoFarAndThenTheRest(t *testing.T) {
	f := newFleet(t)
	written, read := make(chan struct{}), make(chan struct{})
	f.addWorker(runtimes.Func(func(_ context.Context, _ *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
		emit(runtimes.Delta{Text: "Grüße, "})
		emit(runtimes.Delta{Text: "late "})
		close(written)
		<-read
		emit(runtimes.Delta{Text: "reader"})
		return &runtimes.Result{Message: runtimes.Message{Content: runtimes.Text("Grüße, late reader")}}, nil
	}), worker.Config{})
	handle := f.submit(ask("hi"))
	receive(f, written)
	status, err := f.Get(f.ctx, handle.RunID)
	check.OK(t, err)
	check.Equal(t, "the status", status.Status, flow.StatusRunning)

	var deltas []string
	for event, err := range handle.Events(f.ctx) {
		if check.OK(t, err); event.Type != flow.EventDelta {
			continue
		}
		if deltas = append(deltas, fmt.Sprint(*event.Offset, " ", event.Text)); len(deltas) == 1 {
			close(read)
		}
	}
	check.Equal(t, "the deltas", deltas, []string{"0 Grüße, late ", "14 reader"})
}

func TestSubmitsWithNoReplySubject(t *testing.T) {
	f := newFleet(t)
	f.addWorker(echo, worker.Config{})
	outcomes := f.subscribe(bus.OutcomeSubject("default", "*"))
	publish := func(reply, body string) {
		check.OK(t, f.nc.PublishMsg(&nats.Msg{Subject: "fleet.api.default.submit", Reply: reply, Data: []byte(body)}))
	}
	var said []string
	for i := range 20 {
		said = append(said, fmt.Sprint(i))
		publish("", fmt.Sprintf(`{"input": "%d", "session": "s"}`, i))
	}
	var last *nats.Msg
	for range said {
		last = receive(f, outcomes)
	}
	check.Contains(t, string(last.Data), `"final_text":"`+strings.Join(said, " ")+`"`)

	// A reply subject that is no inbox is not written to, and its run is not paid for unseen.
	planted := f.subscribe("_fleet.done.acme.x")
	publish("_fleet.done.acme.x", `{"input": "hi", "run_id": "free"}`)
	publish("", `{"input": "hi", "run_id": "taken"}`)
	check.Equal(t, "the subject", receive(f, outcomes).Subject, "fleet.outcomes.default.taken")
	check.Equal(t, "replies planted", len(planted), 0)

	publish("", `{"input": "", "run_id": "taken"}`)
	publish("", `{"nope": 1, "run_id": "free"}`)
	refusal := receive(f, outcomes)
	check.Equal(t, "the subject", refusal.Subject, "fleet.outcomes.default.free")
	check.Contains(t, string(refusal.Data), `"code":"invalid_request"`, "nope")
}

func TestTheFeedWaitsAndKeepsTenantsApart(t *testing.T) {
	f := newFleet(t)
	f.addWorker(echo, worker.Config{})
	acme := f.client(client.Options{Tenant: "acme"})
	theirs, err := acme.Run(f.ctx, flow.Request{Input: flow.Prompt("secret"), RunID: "x", Session: "s"})
	check.OK(t, err)
	_, err = f.Get(f.ctx, theirs.RunID)
	check.Equal(t, "another tenant's run is unknown", flow.HasCode(err, flow.CodeUnknownRun), true)

	var after uint64
	for _, id := range []string{"x", "y"} {
		f.submit(flow.Request{Input: flow.Prompt(id), RunID: id, Session: "s"})
		page := &flow.OutcomesPage{}
		for len(page.Outcomes) == 0 {
			page, err = f.Outcomes(f.ctx, after)
			check.OK(t, err)
		}
		check.Equal(t, "outcomes in the page", len(page.Outcomes), 1)
		check.Equal(t, "the answer", page.Outcomes[0].FinalText, map[string]string{"x": "x", "y": "x y"}[id])
		after = page.Next
	}
	page, err := f.Outcomes(f.ctx, after)
	check.OK(t, err)
	check.Equal(t, "the page at the end", *page, flow.OutcomesPage{Next: after})
}

func TestTextLargerThanAMessageIsKeptWhole(t *testing.T) {
	f := newFleet(t)
	huge := strings.Repeat("a \"quoted\" café, and then some plain words. ", 30_000)
	model := fake.New(fake.Say(huge), fake.Say("ok"))
	f.addWorker(model, worker.Config{})
	first := f.run(ask(strings.Repeat("x", 1<<20-200)))
	events := collect(t, f.Handle(first.RunID).Events(f.ctx))
	for _, outcome := range []*flow.Outcome{first, f.wait(f.Handle(first.RunID)), events[len(events)-1].Outcome.Run} {
		check.Equal(t, "the client has fetched the whole answer", outcome.FinalText == huge && !outcome.Clipped, true)
	}
	feed, err := f.Outcomes(f.ctx, 0)
	check.OK(t, err)
	check.Equal(t, "the feed has its start, and says so", feed.Outcomes[0].Clipped && strings.HasPrefix(huge, feed.Outcomes[0].FinalText), true)

	f.run(flow.Request{Input: flow.Prompt("more"), Session: first.Session})
	check.Equal(t, "the model is sent it whole", model.Requests()[1].Messages[1].Content.String() == huge, true)
	check.Equal(t, "messages in the session", len(collect(t, f.Transcript(f.ctx, flow.TranscriptQuery{Session: first.Session}))), 4)
	check.Equal(t, "messages up to the first run", len(collect(t, f.Transcript(f.ctx, flow.TranscriptQuery{RunID: first.RunID}))), 2)
}

func collect[T any](t testing.TB, all iter.Seq2[T, error]) (values []T) {
	t.Helper()
	for value, err := range all {
		check.OK(t, err)
		values = append(values, value)
	}
	return values
}

func TestARunKeepsItsFlowAndItsIDWhenTheConfigChanges(t *testing.T) {
	f := newFleet(t)
	req := flow.Request{Input: flow.Prompt("hi"), RunID: "r"}
	handle := f.submit(req)
	f.stopCoordinator()
	f.startCoordinator(flow.Registry{Agents: map[string]flow.AgentDef{"renamed": {}}})
	f.addWorker(echo, worker.Config{})
	first := f.wait(handle)
	check.Equal(t, "the answer", first.FinalText, "hi")
	check.Equal(t, "the outcome of the same request", f.run(req), first)
}
