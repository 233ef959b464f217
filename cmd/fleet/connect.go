package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/telemetry"
)

// withClient connects to the fleet for as long as use takes.
func (g *globals) withClient(use func(context.Context, *client.Client) error) error {
	opts, err := g.Options("flowfleet cli")
	if err != nil {
		return err
	}
	// What matters of these errors comes back from the call that it spoils.
	opts = append(opts, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	nc, err := client.Dial(cmp.Or(g.NATS, nats.DefaultURL), opts...)
	switch {
	case errors.Is(err, bus.ErrCredentials):
		return fmt.Errorf("%w; give --user and FLEET_PASSWORD, or put USER:PASSWORD@ in the URL", err)
	case errors.Is(err, nats.ErrNoServers) && g.NATS == "":
		return fmt.Errorf("no fleet at %s (%w); start one with `fleet dev`, or name one with --nats", nats.DefaultURL, err)
	case err != nil:
		return fmt.Errorf("connect to the NATS named by --nats or NATS_URL: %w", err)
	}
	if err = g.withConn(nc, use); flow.HasCode(err, flow.CodeForbidden) {
		return fmt.Errorf("%w; check the user's role, and --tenant", err)
	}
	return err
}

func (g *globals) withConn(nc *nats.Conn, use func(context.Context, *client.Client) error) error {
	defer nc.Close()
	c, err := client.New(nc, client.Options{Tenant: g.Tenant})
	if err != nil {
		return err
	}
	return use(telemetry.Continue(context.Background(), os.Getenv("TRACEPARENT"), os.Getenv("TRACESTATE")), c)
}

// printJSON prints a value as one line.
func printJSON(v any) error {
	return json.MarshalEncode(jsontext.NewEncoder(os.Stdout, jsontext.AllowInvalidUTF8(true)), v)
}

// progress prints a line for a person, apart from the answer.
func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
