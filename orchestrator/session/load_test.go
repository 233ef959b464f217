package session_test

import (
	"fmt"
	"testing"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
	"github.com/flowfleet/flowfleet/orchestrator/session"
)

func TestADamagedJournalIsAnError(t *testing.T) {
	ctx := natstest.Context(t)
	conn, err := bus.Connect(natstest.Start(t), natstest.Log(t))
	check.OK(t, err)
	t.Cleanup(conn.Close)
	store, err := bus.CreateStore(ctx, conn, bus.StoreConfig{})
	check.OK(t, err)
	check.OK(t, store.Relay())

	run, _, err := store.Admit(ctx, &flow.Run{Tenant: "acme", Request: flow.Request{RunID: "r"}, Session: "s", Flow: flow.Spec{Pool: "default"}}).Wait(ctx)
	check.OK(t, err)
	stray := &journal.Entry{Run: "r", Place: run.Seq, Open: true, Records: []journal.Record{{ToolEnd: journal.NoResult("never-called")}}}
	check.OK(t, store.Append(ctx, bus.KeyOf("acme", "s"), 0, stray))

	_, err = (&session.Sessions{Conn: conn, Store: store}).State(ctx, run)
	check.Contains(t, fmt.Sprint(err), "does not fit")
}
