package gateway

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/flowfleet/flowfleet/flow"
)

func (c *call) runID() string { return c.r.PathValue("id") }

func submitRun(c *call) error {
	var query struct {
		Wait bool `json:"wait"`
	}
	var request flow.Request
	if err := c.query(&query); err != nil {
		return err
	}
	if _, err := c.decode(&request); err != nil {
		return err
	}
	request.RunID = cmp.Or(request.RunID, keyedRunID(c.r), flow.NewRunID())
	if err := flow.CheckRunID(request.RunID); err != nil {
		return err
	}
	nameRun(c.w, request.RunID)
	if query.Wait {
		return c.reply(c.fleet.Run(c.ctx, request))
	}
	handle, err := c.fleet.Submit(c.ctx, request)
	if err != nil {
		return err
	}
	path := "/v1/runs/" + handle.RunID
	c.w.Header().Set("Location", path)
	return writeJSON(c.w, http.StatusAccepted, flow.Receipt{
		RunID: handle.RunID, Session: handle.Session, Events: path + "/events", Outcome: path, Duplicate: handle.Duplicate,
	})
}

func listRuns(c *call) error {
	var query flow.ListQuery
	if err := c.query(&query); err != nil {
		return err
	}
	return c.reply(c.fleet.List(c.ctx, query))
}

func getRun(c *call) error {
	status, err := c.fleet.Status(c.ctx, c.runID())
	if err == nil && status.Status.Over() {
		return c.reply(c.fleet.Get(c.ctx, c.runID()))
	}
	return c.reply(status, err)
}

func cancelRun(c *call) error { return c.reply(c.fleet.Cancel(c.ctx, c.runID())) }

func deleteSession(c *call) error {
	var query struct {
		Force bool `json:"force"`
	}
	if err := c.query(&query); err != nil {
		return err
	}
	return c.reply(c.fleet.Delete(c.ctx, flow.DeleteRequest{RunID: c.runID(), Force: query.Force}))
}

func approve(c *call) error {
	decision := flow.ApproveRequest{RunID: c.runID()}
	if _, err := c.decode(&decision); err != nil {
		return err
	}
	if decision.RunID != c.runID() {
		return flow.Errorf(flow.CodeInvalidRequest, "run_id names another run than the path does")
	}
	return c.reply(c.fleet.Approve(c.ctx, decision))
}

func audit(c *call) error {
	calls, err := c.fleet.Audit(c.ctx, c.runID())
	return c.reply(flow.AuditPage{Calls: calls, Next: len(calls)}, err)
}

// maxTranscriptBytes is the text after which a page of a transcript ends.
const maxTranscriptBytes = 4 << 20

func transcript(c *call) error {
	var query struct {
		After int `json:"after"`
	}
	if err := c.query(&query); err != nil {
		return err
	}
	page, size := flow.TranscriptPage{Next: query.After}, 0
	for message, err := range c.fleet.Transcript(c.ctx, flow.TranscriptQuery{RunID: c.runID(), After: query.After}) {
		if err != nil {
			return err
		}
		if page.More = size > maxTranscriptBytes; page.More {
			break
		}
		page.Messages, page.Next = append(page.Messages, message), page.Next+1
		for _, part := range message.Content {
			size += len(part.Text) + len(part.Data)
		}
	}
	return c.reply(page, nil)
}

// streamEvents sends a run's events until its last. Stored ones have their seq for an id.
func streamEvents(c *call) error {
	var query struct {
		After int `json:"after"`
	}
	err := c.query(&query)
	if id := c.r.Header.Get("Last-Event-ID"); id != "" && err == nil {
		if query.After, err = strconv.Atoi(id); err != nil {
			return flow.Errorf(flow.CodeInvalidRequest, "Last-Event-ID must be the seq of an event, not %.64q", id)
		}
	}
	if err != nil {
		return err
	}
	if _, err := c.fleet.Status(c.ctx, c.runID()); err != nil {
		return err
	}
	stream := &eventStream{w: c.w}
	stream.keepAlive()
	defer stream.close()
	err = c.follow(stream, query.After)
	switch opened := stream.close(); {
	case err != nil && opened:
		return stream.send(0, "error", errorBody{explain(c.ctx, err)})
	case err == nil && !opened:
		c.w.WriteHeader(http.StatusNoContent) // which tells an EventSource not to connect again
	}
	return err
}

func (c *call) follow(stream *eventStream, after int) error {
	if after <= 0 {
		stream.comment("following")
	}
	seq := 0
	for event, err := range c.fleet.Handle(c.runID()).Events(c.ctx) {
		seq = max(seq, event.Seq)
		switch {
		case err != nil:
		case seq > after, seq == after && event.Seq == 0:
			err = stream.send(event.Seq, string(event.Type), &event)
		case seq == after && event.Type != flow.EventComplete:
			stream.comment("following")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
