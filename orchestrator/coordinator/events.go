package coordinator

import (
	"context"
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
	add := func(events ...flow.Event) bool {
		for _, event := range events {
			if event.Seq > q.After && !page.Full {
				page.Add(event)
			}
		}
		return !page.Full
	}
	state, err := c.fold(ctx, run, done, add)
	if err != nil {
		return err
	}
	if done != nil {
		add(done.Event())
	} else if text, ok := c.textSoFar(ctx, state); ok && !page.Full {
		page.Add(text)
	}
	call.Trace = run.Trace
	call.Reply(flow.EventsPage{Events: page.Items, More: page.Full})
	return nil
}

// state folds a run's own records, which give all but its session's earlier conversation.
func (c *Coordinator) state(ctx context.Context, run *flow.Run) (*journal.State, error) {
	return c.fold(ctx, run, nil, func(...flow.Event) bool { return true })
}

// fold applies a run's records, for as long as each record's events are taken.
func (c *Coordinator) fold(ctx context.Context, run *flow.Run, done *journal.Done, take func(...flow.Event) bool) (*journal.State, error) {
	state, until := journal.NewState(run), uint64(bus.Latest)
	if done != nil {
		until = done.Seq
	}
	for entry, err := range c.store.Journal(ctx, bus.KeyOf(run.Tenant, run.Session), run.Seq, until) {
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(entry.Records) && entry.Run == run.ID(); i++ {
			if !take(state.Apply(&entry.Records[i], nil)...) || state.End != nil {
				return state, nil
			}
		}
	}
	return state, nil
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
