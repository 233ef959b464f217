package clients_test

import (
	"context"
	"regexp"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

const (
	jsonType    = "application/json"
	msgpackType = "application/msgpack"

	traceID     = "4bf92f3577b34da6a3ce929d0e0e4736"
	traceparent = "00-" + traceID + "-00f067aa0ba902b7-01"
)

// An exchange is what testdata/wire.py saw.
type exchange struct {
	Submit  message[jsontext.Value] `json:"submit"`
	Events  []message[flow.Event]   `json:"events"`
	Outcome message[flow.Outcome]   `json:"outcome"`
	Run     message[flow.Outcome]   `json:"run"`
}

type message[Body any] struct {
	Headers map[string]string `json:"headers"`
	Body    Body              `json:"body"`
}

func converse(t *testing.T, fleet *rig.Fleet, encoding, request string) exchange {
	t.Helper()
	result := rig.Command{
		Path: rig.Tool(t, "python/bin/python"),
		Args: []string{rig.Path(t, "interop/clients/testdata/wire.py"), encoding, traceparent, request},
		Env:  []string{"NATS_URL=" + fleet.URL},
	}.Run(t)
	wantCode(t, result, 0)
	return rig.Decode[exchange](t, result.Stdout)
}

// wantHeader checks one header of every message in an exchange.
func wantHeader(t *testing.T, seen exchange, name, pattern string) {
	t.Helper()
	want := regexp.MustCompile("^" + pattern + "$")
	check := func(what string, headers map[string]string) {
		if !want.MatchString(headers[name]) {
			t.Errorf("%s has the %s %q, want %s", what, name, headers[name], pattern)
		}
	}
	check("the reply to submit", seen.Submit.Headers)
	check("the reply to run", seen.Run.Headers)
	check("the outcome", seen.Outcome.Headers)
	for _, event := range seen.Events {
		check("the event "+string(event.Body.Type), event.Headers)
	}
}

func TestMessagePack(t *testing.T) {
	const args = `{"text":"größer"}`
	fleet := startFleet(t, func(ctx context.Context, call *scripted.Call) {
		prompt, results := call.Turn()
		if prompt != "Grüß dich" || call.MaxTokens != 300 || call.Temperature == nil || *call.Temperature != 0.7 {
			t.Errorf("the model was sent %+v", call)
		}
		if len(results) == 0 {
			call.Use("note", args)
			return
		}
		greet(ctx, call)
	})
	seen := converse(t, fleet, msgpackType, `{
		"run_id": "r1", "input": [{"role": "user", "content": "Grüß dich"}],
		"max_output_tokens": 300, "temperature": 0.7, "metadata": {"city": "Zürich"}}`)

	wantHeader(t, seen, "Content-Type", msgpackType)
	if receipt := rig.Decode[flow.Receipt](t, string(seen.Submit.Body)); receipt.RunID != "r1" {
		t.Fatalf("the reply to submit is %s", seen.Submit.Body)
	}
	var events []flow.Event
	for _, event := range seen.Events {
		events = append(events, event.Body)
	}
	if got := rig.Streamed(t, events); got != answer {
		t.Errorf("streamed %q, want %q", got, answer)
	}
	calls := rig.Only(events, flow.EventToolCallStart)
	if len(calls) != 1 || rig.Decode[map[string]string](t, string(calls[0].Args))["text"] != "größer" {
		t.Errorf("the tool calls are %+v, want one with %s", calls, args)
	}
	for _, outcome := range []flow.Outcome{*events[len(events)-1].Outcome.Run, seen.Outcome.Body, seen.Run.Body} {
		wantAnswer(t, outcome)
		if outcome.Metadata["city"] != "Zürich" || outcome.TokenBreakdown.Output != 20 {
			t.Errorf("the outcome is %+v, want the metadata and 20 tokens of output", outcome)
		}
	}
}

func TestMessagePackRefusal(t *testing.T) {
	reply := converse(t, startFleet(t, greet), msgpackType, `{"run_id": "r1", "input": "Hello", "agent_id": "nobody"}`).Submit
	refusal := rig.Decode[flow.Refusal](t, string(reply.Body)).Error
	if refusal == nil || refusal.Code != flow.CodeUnknownAgent || reply.Headers["Content-Type"] != msgpackType {
		t.Errorf("the reply is %s with %v, want unknown_agent in MessagePack", reply.Body, reply.Headers)
	}
}

func TestTraceIsContinued(t *testing.T) {
	for _, encoding := range []string{jsonType, msgpackType} {
		t.Run(encoding, func(t *testing.T) {
			seen := converse(t, startFleet(t, greet), encoding, `{"run_id": "r1", "input": "Hello"}`)
			wantHeader(t, seen, "traceparent", "00-"+traceID+"-[0-9a-f]{16}-01")
		})
	}
}
