package coordinator

import (
	"context"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// A transcription is a session's messages so far, of which there have been seen.
type transcription struct {
	journal.Transcriber
	seen int
}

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

	page := bus.NewPage[flow.TranscriptMessage](call)
	at := bookmark{bus.KeyOf(call.Tenant, q.Session), lastPlace, max(q.After, 0)}
	r := c.transcriptReadings.take(ctx, c.store, at, &reading[transcription, flow.TranscriptMessage]{})
	err := r.fill(ctx, page, c.store, at.session, bus.Latest, func(entry *journal.Entry) {
		if r.over = entry.Place > lastPlace; r.over {
			return
		}
		for _, record := range entry.Records {
			incomplete := record.CallEnd != nil && record.CallEnd.Result == nil
			for _, message := range r.state.Append(nil, &record) {
				if r.state.seen++; r.state.seen > q.After {
					r.rest = append(r.rest, flow.TranscriptMessage{RunID: entry.Run, Message: message, Incomplete: incomplete})
				}
			}
		}
	})
	if err != nil {
		return err
	}
	if at.after += len(page.Items); page.Full {
		c.transcriptReadings.keep(at, r)
	}
	call.Reply(flow.TranscriptPage{Session: q.Session, Messages: page.Items, Next: at.after, More: page.Full})
	return nil
}
