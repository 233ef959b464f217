package orchestrator

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func (f *fleet) serve(subject string, handle nats.MsgHandler) {
	_, err := f.nc.Subscribe("fleet.tools.default.shop."+subject, handle)
	check.OK(f.t, err)
}

func TestToolsOverNATS(t *testing.T) {
	f := newFleet(t)
	f.serve("list", func(msg *nats.Msg) {
		_ = msg.Respond([]byte(`{"tools":[
			{"name":"refund","input_schema":{"type":"object","required":["order"]}},
			{"name":"fail"}, {"name":"silent","timeout":"20ms"}, {"name":"absent"},
			{"name":"note"}, {"name":"a.>"}, {"name":"risky","approve":true}, {"name":"loop","input_schema":{"$ref":"#"}}, 7]}`))
	})
	calls := make(chan *nats.Msg, 8)
	f.serve("call.refund", func(msg *nats.Msg) {
		calls <- msg
		_ = msg.Respond([]byte("refunded"))
	})
	f.serve("call.fail", func(msg *nats.Msg) {
		calls <- msg
		_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{"Nats-Service-Error": {"no such order"}}})
	})
	f.serve("call.silent", func(*nats.Msg) {})
	model := fake.New(fake.Call("refund", `{"order":"A1"}`), fake.Call("note", `{"text":"mine"}`),
		fake.Call("fail", `{}`), fake.Call("silent", `{}`), fake.Call("absent", `{}`), fake.Say("done"))
	f.addWorker(model, worker.Config{})

	outcome := f.run(flow.Request{Input: flow.Prompt("hi"), RunID: "r1", Session: "a b\r\n", ToolService: "shop"})
	var errs, offered []string
	for _, call := range outcome.ToolTimeline {
		errs = append(errs, call.Error)
	}
	check.Equal(t, "the errors", errs, []string{"", "", "no such order", "outcome_unknown", "fleet.tools.default.shop.call.absent: nobody is serving it"})
	last := model.Requests()[5]
	for _, tool := range last.Tools {
		offered = append(offered, tool.Name)
	}
	for _, name := range []string{"risky", "loop"} {
		check.Equal(t, name+" is offered", slices.Contains(offered, name), false)
	}
	check.Equal(t, "the results", []string{last.Messages[2].Content.String(), last.Messages[4].Content.String()}, []string{"refunded", "mine"})

	first, second := receive(f, calls), receive(f, calls)
	header := first.Header.Get
	check.Equal(t, "the call", []string{string(first.Data), header("Fleet-Run-Id"), header("Fleet-Agent"), header("Fleet-Session")},
		[]string{`{"order":"A1"}`, "r1", "main", "a%20b%0D%0A"})
	if key := header("Fleet-Idempotency-Key"); key == "" || key == second.Header.Get("Fleet-Idempotency-Key") {
		t.Errorf("two calls have the key %q", key)
	}
	if strings.HasPrefix(second.Reply, first.Reply[:len("_INBOX.")+10]) {
		t.Errorf("the reply subject %s gives away %s", first.Reply, second.Reply)
	}
}

func TestAToolServiceThatCannotListFailsTheRun(t *testing.T) {
	f := newFleet(t)
	f.serve("list", func(msg *nats.Msg) { _ = msg.Respond([]byte(`["refund"]`)) })
	f.addWorker(echo, worker.Config{})
	outcome := f.run(flow.Request{Input: flow.Prompt("hi"), ToolService: "shop"})
	check.Contains(t, outcome.Error.Error(), "unavailable: the tool service shop", `{"tools": [...]}`)
}
