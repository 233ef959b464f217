package client

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

// Submit returns once the run is stored.
func (c *Client) Submit(ctx context.Context, req flow.Request) (*FlowHandle, error) {
	if err := c.prepare(ctx, &req); err != nil {
		return nil, err
	}
	receipt, err := call[flow.Receipt](ctx, c, flow.VerbSubmit, req)
	if err != nil {
		return nil, err
	}
	return &FlowHandle{RunID: receipt.RunID, Session: receipt.Session, Duplicate: receipt.Duplicate, client: c}, nil
}

// Run submits a request and waits for its outcome. If ctx ends first, the run goes on.
func (c *Client) Run(ctx context.Context, req flow.Request) (*flow.Outcome, error) {
	if err := c.prepare(ctx, &req); err != nil {
		return nil, err
	}
	outcome, err := callOnce[flow.Outcome](ctx, c, flow.VerbRun, req, firstTimeout)
	if !passing(err) {
		return outcome, cmp.Or(err, c.unclip(ctx, outcome))
	}
	// The run is long, or the request or its reply was lost. The id makes it safe to send again.
	handle, err := c.Submit(ctx, req)
	if err != nil {
		return nil, err
	}
	return handle.Wait(ctx)
}

// prepare gives a request an id, so that sending it twice cannot start two runs, and makes it fit a message.
func (c *Client) prepare(ctx context.Context, req *flow.Request) error {
	if req.RunID == "" {
		req.RunID = flow.NewRunID()
	}
	return c.byReference(ctx, req)
}

// Status returns where a run stands, and what it waits for.
func (c *Client) Status(ctx context.Context, runID string) (*flow.RunStatus, error) {
	return call[flow.RunStatus](ctx, c, flow.VerbGet, flow.RunRef{RunID: runID})
}

// Approve decides an approval, and returns the decision that stands, which may be an earlier one.
func (c *Client) Approve(ctx context.Context, req flow.ApproveRequest) (*flow.Decision, error) {
	return call[flow.Decision](ctx, c, flow.VerbApprove, req)
}

// Agents returns what the tenant may run.
func (c *Client) Agents(ctx context.Context) (*flow.Directory, error) {
	return call[flow.Directory](ctx, c, flow.VerbAgents, struct{}{})
}

// Get returns a run's outcome. Until [flow.Status.Over], only its RunID and Status are set.
func (c *Client) Get(ctx context.Context, runID string) (*flow.Outcome, error) {
	outcome, err := call[flow.Outcome](ctx, c, flow.VerbGet, flow.RunRef{RunID: runID})
	return outcome, cmp.Or(err, c.unclip(ctx, outcome))
}

// unclip fetches the rest of a final text that did not fit in its message.
func (c *Client) unclip(ctx context.Context, outcome *flow.Outcome) error {
	if outcome == nil || !outcome.Clipped {
		return nil
	}
	var rest strings.Builder
	for more := true; more; {
		page, err := call[flow.AnswerPage](ctx, c, flow.VerbAnswer, flow.AnswerQuery{RunID: outcome.RunID, After: len(outcome.FinalText) + rest.Len()})
		if err != nil {
			return err
		}
		rest.WriteString(page.Text)
		if more = page.More; page.Structured && !more {
			outcome.Output = flow.UnfencedJSON(outcome.FinalText + rest.String())
		}
	}
	if outcome.FinalText += rest.String(); outcome.TerminateReason.PartialSummary != "" {
		outcome.TerminateReason.PartialSummary = strings.TrimSpace(outcome.FinalText)
	}
	outcome.Clipped = len(outcome.ToolTimeline) < outcome.ToolCallsMade || len(outcome.ToolCalls) > 0
	return nil
}

// Cancel returns once the cancel is stored, with the run's status at that moment. Cancelling a run
// that is over changes nothing.
func (c *Client) Cancel(ctx context.Context, runID string) (*flow.RunStatus, error) {
	return call[flow.RunStatus](ctx, c, flow.VerbCancel, flow.RunRef{RunID: runID})
}

// List returns a page of runs, newest first.
func (c *Client) List(ctx context.Context, q flow.ListQuery) (*flow.ListPage, error) {
	return call[flow.ListPage](ctx, c, flow.VerbList, q)
}

// Outcomes returns the outcomes after a position in the durable feed, and waits briefly if there are none.
func (c *Client) Outcomes(ctx context.Context, after uint64) (*flow.OutcomesPage, error) {
	return call[flow.OutcomesPage](ctx, c, flow.VerbOutcomes, flow.OutcomesQuery{After: after})
}

// Workers returns the workers that are up.
func (c *Client) Workers(ctx context.Context) ([]flow.WorkerInfo, error) {
	list, err := call[flow.WorkerList](ctx, c, flow.VerbWorkers, struct{}{})
	if err != nil {
		return nil, err
	}
	return list.Workers, nil
}

// Audit returns a run's ledger: every model call so far, made or denied.
func (c *Client) Audit(ctx context.Context, runID string) (ledger []flow.LedgerEntry, err error) {
	for more := true; more; {
		page, err := call[flow.AuditPage](ctx, c, flow.VerbAudit, flow.AuditQuery{RunID: runID, After: len(ledger)})
		if err != nil {
			return nil, err
		}
		ledger, more = append(ledger, page.Calls...), page.More
	}
	return ledger, nil
}

// Transcript yields the messages of a session, oldest first.
func (c *Client) Transcript(ctx context.Context, q flow.TranscriptQuery) iter.Seq2[flow.TranscriptMessage, error] {
	return func(yield func(flow.TranscriptMessage, error) bool) {
		for query, more := q, true; more; {
			page, err := call[flow.TranscriptPage](ctx, c, flow.VerbTranscript, query)
			if err != nil {
				yield(flow.TranscriptMessage{}, err)
				return
			}
			for _, message := range page.Messages {
				if !yield(message, nil) {
					return
				}
			}
			query.After, more = page.Next, page.More
		}
	}
}
