package coordinator

import (
	"context"
	"slices"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// events derives a run's stored events from its journal, with the fold that first gave them.
func (c *Coordinator) events(ctx context.Context, call *bus.Call, q flow.EventsQuery) error {
	run, err := c.findRun(ctx, call, q.RunID)
	if err != nil {
		return err
	}
	// The outcome is read first. If there is one, the journal is sure to be complete.
	done, err := c.store.Done(ctx, run.Tenant, run.ID())
	if err != nil {
		return err
	}

	page := bus.NewPage[flow.Event](call)
	at, until := bookmark{bus.KeyOf(run.Tenant, run.Session), run.Seq, q.After}, uint64(bus.Latest)
	if done != nil {
		until = done.Seq
	}
	r := c.eventReadings.take(ctx, c.store, at, &reading[*journal.State, flow.Event]{state: journal.NewState(run), seq: run.Seq})
	err = r.fill(ctx, page, c.store, at.session, until, func(entry *journal.Entry) {
		r.rest = slices.DeleteFunc(apply(r.state, entry), func(event flow.Event) bool { return event.Seq <= q.After })
		r.over = r.state.End != nil
	})
	switch {
	case err != nil:
		return err
	case page.Full:
		at.after = page.Items[len(page.Items)-1].Seq
		c.eventReadings.keep(at, r)
	case done != nil:
		if last := done.Event(); last.Seq > q.After {
			page.Add(last)
		}
	default:
		if text, ok := c.textSoFar(ctx, r.state); ok {
			page.Add(text)
		}
	}
	call.Trace = run.Trace
	call.Reply(flow.EventsPage{Events: page.Items, More: page.Full})
	return nil
}

// state folds a run's own records, which give all but its session's earlier conversation.
func (c *Coordinator) state(ctx context.Context, run *flow.Run) (*journal.State, error) {
	state := journal.NewState(run)
	for entry, err := range c.store.Journal(ctx, bus.KeyOf(run.Tenant, run.Session), run.Seq, bus.Latest) {
		if err != nil {
			return nil, err
		}
		if apply(state, entry); state.End != nil {
			break
		}
	}
	return state, nil
}

// apply folds in an entry if it is the run's own, and returns its events.
func apply(state *journal.State, entry *journal.Entry) (events []flow.Event) {
	for i := 0; i < len(entry.Records) && entry.Run == state.Run.ID() && state.End == nil; i++ {
		events = state.Apply(&entry.Records[i], events)
	}
	return events
}

// textSoFar asks the run's worker for the reply in progress, which is nowhere else.
func (c *Coordinator) textSoFar(ctx context.Context, state *journal.State) (flow.Event, bool) {
	if state.Call == nil || state.Holder == "" {
		return flow.Event{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	run := state.Run
	answer, err := c.conn.Ask(ctx, state.Holder, bus.Question{Tenant: run.Tenant, RunID: run.ID(), Peek: true})
	event := flow.Event{Type: flow.EventDelta, RunID: run.ID(), Time: time.Now().UTC(), RequestID: answer.RequestID, Text: answer.Text, Offset: new(0)}
	return event, err == nil && answer.RequestID == state.RequestID() && answer.Text != ""
}
