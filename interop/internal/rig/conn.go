package rig

import (
	"crypto/rand"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/flow"
)

// Connect opens a connection that lasts as long as the test.
func (f *Fleet) Connect() *nats.Conn {
	f.t.Helper()
	nc, err := nats.Connect(f.URL)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(nc.Close)
	return nc
}

// Run submits a request, and returns its outcome and its events as they were published. It does
// without the Go client, which would hide a missing delta by filling it in.
func (f *Fleet) Run(request flow.Request) (flow.Outcome, []flow.Event) {
	f.t.Helper()
	request.RunID = rand.Text()
	outcome, events, err := run(f.Connect(), request)
	if err != nil {
		f.t.Fatal(err)
	}
	return *outcome, events
}

func run(nc *nats.Conn, request flow.Request) (*flow.Outcome, []flow.Event, error) {
	live, err := nc.SubscribeSync("fleet.events.default." + request.RunID)
	if err != nil {
		return nil, nil, err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, nil, err
	}
	reply, err := nc.Request("fleet.api.default.submit", body, Patience)
	if err != nil {
		return nil, nil, fmt.Errorf("submit: %w", err)
	}
	if reply.Header.Get("Nats-Service-Error") != "" {
		return nil, nil, fmt.Errorf("refused: %s", reply.Data)
	}

	var events []flow.Event
	for {
		msg, err := live.NextMsg(Patience)
		if err != nil {
			return nil, nil, fmt.Errorf("after %d events: %w", len(events), err)
		}
		var event flow.Event
		if err := json.Unmarshal(msg.Data, &event); err != nil {
			return nil, nil, fmt.Errorf("event %s: %w", msg.Data, err)
		}
		if events = append(events, event); event.Type == flow.EventComplete {
			return event.Outcome.Run, events, nil
		}
	}
}
