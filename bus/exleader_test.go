package bus_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
)

func clusterStore(t *testing.T) (context.Context, *bus.Store, *nats.Conn) {
	t.Parallel()
	ctx, url := natstest.Context(t), natstest.Start(t)
	store, err := bus.CreateStore(ctx, connect(t, url), bus.StoreConfig{Tenants: map[string]flow.Tenant{"acme": {}}, Pools: []string{"default"}})
	check.OK(t, err)
	store.AssumeCluster()
	return ctx, store, plainConn(t, url)
}

func TestAFormerLeadersRefusalFencesNoOne(t *testing.T) {
	ctx, store, _ := clusterStore(t)
	key, first, second := bus.KeyOf("acme", "s"), &journal.Entry{Run: "first"}, &journal.Entry{Run: "second"}
	check.OK(t, store.Append(ctx, key, 0, first))
	store.FalsifyNextAnswer(&jetstream.APIError{Code: 400, ErrorCode: jetstream.JSErrCodeStreamWrongLastSequence, Description: "wrong last sequence: 0"})
	check.OK(t, store.Append(ctx, key, first.Seq, second))
	check.Equal(t, "the sequence", second.Seq, first.Seq+1)
	check.Equal(t, "a true fence holds", errors.Is(store.Append(ctx, key, first.Seq, &journal.Entry{}), bus.ErrFenced), true)
}

func TestAWakeupOutlivesAFormerLeadersAnswer(t *testing.T) {
	ctx, store, nc := clusterStore(t)
	check.OK(t, store.Relay())
	run := &flow.Run{Tenant: "acme", Request: flow.Request{RunID: "r"}, Session: "s", Flow: flow.Spec{Pool: "default"}}
	_, _, err := store.Admit(ctx, run).Wait(ctx)
	check.OK(t, err)
	reads, err := nc.SubscribeSync("$JS.API.STREAM.MSG.GET.FLEET")
	check.OK(t, errors.Join(err, nc.Flush()))

	pulling, stop := context.WithCancel(ctx)
	defer stop()
	check.OK(t, store.NewPuller("default", 1, func(w *bus.Wakeup) bus.Disposition {
		if w.Redelivered {
			stop()
			return bus.Ack
		}
		_, err := store.Run(ctx, "acme", "r")
		read, missed := reads.NextMsgWithContext(ctx)
		if err = errors.Join(err, missed); err == nil {
			err = errors.Join(read.Respond([]byte(`{"error":{"code":404,"err_code":10037}}`)), nc.Flush())
		}
		if _, late := store.Run(ctx, "acme", "r"); err != nil || late != nil { // whose answer comes after both
			t.Error(err, late)
		}
		return bus.Ack
	}).Run(pulling))
	check.OK(t, ctx.Err())
}
