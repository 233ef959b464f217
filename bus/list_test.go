package bus_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestASearchReadsOnlyTheRunsThatMayMatch(t *testing.T) {
	ctx, store, url := newStore(t)
	check.OK(t, store.CreateQueues(ctx, map[string]flow.Tenant{"t": {}}, []string{"p"}))
	js, err := jetstream.New(plainConn(t, url))
	check.OK(t, err)
	stream, err := js.Stream(ctx, "FLEET")
	check.OK(t, err)
	// Purging an empty stream moves its sequence, so that these runs lie on two shelves.
	check.OK(t, stream.Purge(ctx, jetstream.WithPurgeSequence(bus.ShelfWidth-2)))

	runs := map[string]*flow.Run{}
	admit := func(tenant, id, agent string) {
		runs[id] = &flow.Run{Tenant: tenant, Request: flow.Request{RunID: id}, Session: "run:" + id, Flow: flow.Spec{Pool: "p"}, Agent: flow.AgentDef{ID: agent}}
		_, _, err := store.Admit(ctx, runs[id]).Wait(ctx)
		check.OK(t, err)
	}
	end := func(id string, status flow.Status) {
		check.OK(t, store.PutDone(ctx, "t", &journal.Done{Outcome: flow.Outcome{RunID: id, Status: status}}))
	}
	var catalog bus.Catalog
	want := func(query flow.ListQuery, ids string) {
		t.Helper()
		var got []string
		for before, more := uint64(bus.Latest), true; more; { // a page for each step
			more = false
			for sighting, err := range catalog.Search(ctx, store, "t", query, before) {
				check.OK(t, err)
				got, before, more = append(got, sighting.RunID), sighting.Seq, true
				break
			}
		}
		check.Equal(t, string(query.Status)+" "+query.AgentID, strings.Fields(strings.Join(got, " ")), strings.Fields(ids))
	}

	for id := range strings.FieldsSeq("delivered a b woken queued") {
		admit("t", id, "main")
	}
	check.Equal(t, "the first run's place", runs["delivered"].Seq, bus.ShelfWidth-2)
	admit("t", "rare", "rare")
	admit("other", "foreign", "rare")
	consumer, err := stream.Consumer(ctx, "p~t")
	check.OK(t, err)
	_, err = consumer.Next(jetstream.FetchContext(ctx))
	check.OK(t, err)
	check.OK(t, store.Wake(ctx, runs["woken"]))
	end("rare", flow.StatusFailed)
	end("a", flow.StatusFailed)
	end("b", flow.StatusCompleted)

	want(flow.ListQuery{Status: flow.StatusFailed}, "a rare")
	want(flow.ListQuery{Status: flow.StatusFailed, AgentID: "main"}, "a")
	want(flow.ListQuery{AgentID: "rare"}, "rare")
	want(flow.ListQuery{Status: flow.StatusQueued}, "queued woken delivered")
	want(flow.ListQuery{Status: flow.StatusWaiting}, "woken delivered")

	end("woken", flow.StatusFailed)
	want(flow.ListQuery{Status: flow.StatusRunning}, "delivered")
	check.OK(t, stream.DeleteMsg(ctx, runs["a"].Seq))
	want(flow.ListQuery{Status: flow.StatusFailed, AgentID: "main"}, "woken")
	admit("t", "a", "main") // its namesake's outcome is not its own
	want(flow.ListQuery{Status: flow.StatusQueued}, "a queued delivered")

	large := flow.Prompt(strings.Repeat("x", 900<<10))
	for i := range 11 { // more than one fill reads
		run := &flow.Run{Tenant: "t", Request: flow.Request{RunID: fmt.Sprint(i), Input: large}, Flow: flow.Spec{ID: fmt.Sprint(i % 10), Pool: "p"}}
		run.Session = "run:" + run.ID()
		_, _, err := store.Admit(ctx, run).Wait(ctx)
		check.OK(t, err)
	}
	want(flow.ListQuery{FlowID: "0"}, "10 0")
}
