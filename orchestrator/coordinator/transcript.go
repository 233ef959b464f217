package coordinator

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

func (c *Coordinator) transcript(ctx context.Context, call *bus.Call, q flow.TranscriptQuery) error {
	if (q.RunID == "") == (q.Session == "") {
		return flow.Errorf(flow.CodeInvalidRequest, "give either run_id or session")
	}
	lastPlace := uint64(bus.Latest)
	if q.RunID != "" {
		run, err := c.findRun(ctx, call, q.RunID)
		if err != nil {
			return err
		}
		if lastPlace, err = c.store.Place(ctx, run); err != nil {
			return err
		}
		q.Session = run.Session
	}

	page, seen := bus.NewPage[flow.TranscriptMessage](call), 0
	var transcriber journal.Transcriber
	for entry, err := range c.store.Journal(ctx, bus.KeyOf(call.Tenant, q.Session), 0, bus.Latest) {
		if err != nil {
			return err
		}
		if page.Full || entry.Place > lastPlace {
			break
		}
		for _, record := range entry.Records {
			incomplete := record.CallEnd != nil && record.CallEnd.Result == nil
			for _, message := range transcriber.Append(nil, &record) {
				if seen++; seen > q.After {
					page.Add(flow.TranscriptMessage{RunID: entry.Run, Message: message, Incomplete: incomplete})
				}
			}
		}
	}
	call.Reply(flow.TranscriptPage{Session: q.Session, Messages: page.Items, Next: max(q.After, 0) + len(page.Items), More: page.Full})
	return nil
}
