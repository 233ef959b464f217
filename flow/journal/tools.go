package journal

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// timelineErrorBytes keeps an outcome small. The whole error is in the tool_call_done event.
	timelineErrorBytes = 200
	// RepeatsToHalt is how many identical calls past the agent's limit end the run.
	RepeatsToHalt = 3
)

// A ToolCall is one of the latest reply's calls, and how far it has got.
type ToolCall struct {
	runtimes.ToolCall
	// Number counts the run's calls from 1.
	Number   int
	Key      CallKey
	Approval *Approval
	Decision *flow.Decision
	Start    *ToolStart
	End      *ToolEnd
}

// Pending reports whether any of the latest reply's tool calls has no result yet.
func (s *State) Pending() bool { return s.pending > 0 }

// ToolCallsMade counts the run's tool calls, whether or not they were run.
func (s *State) ToolCallsMade() int { return len(s.outcome.ToolTimeline) }

// IdempotencyKey returns a call's key, which is the same on every worker.
func (s *State) IdempotencyKey(call *ToolCall) string {
	return s.Run.Tenant + ":" + s.Run.ID() + ":" + strconv.Itoa(call.Number)
}

// Reusable returns an earlier result that still answers a call, or nil.
func (s *State) Reusable(call *ToolCall) *ToolEnd { return s.reusable[call.Key] }

// Undecided returns the approvals that the journal has no decision on.
func (s *State) Undecided() (approvals []flow.Approval) {
	for _, call := range s.Batch {
		if a := call.Approval; a != nil && call.Decision == nil && call.End == nil {
			approvals = append(approvals, flow.Approval{RunID: s.Run.ID(), ApprovalID: a.ID, Name: call.Name, Args: argsValue(call.Args), Expires: a.Expires.UTC()})
		}
	}
	return approvals
}

func (s *State) openBatch(calls []runtimes.ToolCall) {
	s.Batch, s.HandedBack, s.byID = nil, nil, nil
	if len(calls) > 1 {
		s.byID = make(map[string]*ToolCall, len(calls))
	}
	req, inBatch := &s.Run.Request, map[CallKey]bool{}
	for _, asked := range calls {
		callers := req.Direct || slices.ContainsFunc(req.Tools, func(t runtimes.Tool) bool { return t.Name == asked.Name })
		if callers && s.Reply.Blocked(asked.ID) == nil {
			s.HandedBack = append(s.HandedBack, runtimes.ToolCall{ID: asked.ID, Name: asked.Name, Args: asked.Args})
			continue
		}
		s.outcome.ToolTimeline = append(s.outcome.ToolTimeline, flow.ToolInvocation{ID: asked.ID, Name: asked.Name})
		call := &ToolCall{ToolCall: asked, Number: len(s.outcome.ToolTimeline), Key: keyOf(asked)}
		if s.Batch = append(s.Batch, call); s.byID != nil {
			s.byID[call.ID] = call
		}
		if !inBatch[call.Key] {
			inBatch[call.Key], s.Recent = true, append(s.Recent, call.Key)
		}
	}
	s.pending = len(s.Batch)
	s.Recent = s.Recent[max(0, len(s.Recent)-s.Run.Agent.LimitsInForce().MaxRepeats-RepeatsToHalt):]
}

func (s *State) call(id string) *ToolCall {
	if s.byID == nil {
		return s.Batch[0]
	}
	return s.byID[id]
}

func (s *State) approvalAsked(approval *Approval) flow.Event {
	call := s.call(approval.CallID)
	call.Approval, call.Name = approval, approval.Name
	return flow.Event{
		Type: flow.EventApprovalRequired, ApprovalID: approval.ID, Until: approval.Expires.UTC(),
		ID: call.ID, Name: call.Name, Args: argsValue(call.Args),
	}
}

func (s *State) approvalDecided(decision *flow.Decision) flow.Event {
	call := s.Batch[slices.IndexFunc(s.Batch, func(c *ToolCall) bool { return c.Approval != nil && c.Approval.ID == decision.ApprovalID })]
	call.Decision = decision
	return flow.Event{
		Type: flow.EventApprovalDecided, ApprovalID: decision.ApprovalID, Allow: &decision.Allow, Reason: decision.Reason,
		ID: call.ID, Name: call.Name,
	}
}

func (s *State) toolStarted(start *ToolStart) flow.Event {
	call := s.call(start.ID)
	call.Name = cmp.Or(start.Name, call.Name)
	s.outcome.ToolTimeline[call.Number-1].Name = call.Name
	if call.Start = start; start.Effect {
		clear(s.reusable)
	}
	return flow.Event{Type: flow.EventToolCallStart, ID: call.ID, Name: call.Name, Args: argsValue(call.Args), ChildRunID: start.Child}
}

func (s *State) toolEnded(end *ToolEnd, events []flow.Event) []flow.Event {
	call := s.call(end.ID)
	call.End = end
	done := flow.Event{
		Type: flow.EventToolCallDone, ID: call.ID, Name: call.Name, DurationMS: &end.DurationMS,
		Reused: end.Reused, Capabilities: end.Capabilities,
	}
	switch {
	case end.Unknown:
		done.Error = flow.OutcomeUnknown
	case end.Failed:
		done.Error = end.Text
	default:
		done.Result = &end.Text
	}
	row := &s.outcome.ToolTimeline[call.Number-1]
	row.DurationMS, row.Success, row.Error, row.ChildRunID = end.DurationMS, !end.Failed, flow.Clip(done.Error, timelineErrorBytes), call.Start.Child
	if !end.Unknown {
		s.Crashes = 0
	}
	if child := end.Child; child != nil {
		s.outcome.TokenBreakdown, s.cost, s.Spent = s.outcome.TokenBreakdown.Plus(child.Usage), s.cost.Plus(child.Cost), s.Spent.Plus(child.Spent)
	}
	s.remember(call)
	if s.pending--; s.pending == 0 && s.Reply.Steer == nil {
		s.countFailures()
	}
	if end.Finding != nil {
		events = append(events, end.Finding.event())
	}
	return append(events, done)
}

func (s *State) remember(call *ToolCall) {
	if call.Start.Effect {
		clear(s.reusable)
	}
	if call.Start.Reuse && !call.End.Failed {
		if s.reusable == nil {
			s.reusable = map[CallKey]*ToolEnd{}
		}
		s.reusable[call.Key] = call.End
	}
}

func (s *State) countFailures() {
	failed := 0
	for _, call := range s.Batch {
		if call.End.Failed {
			failed++
		}
	}
	if failed == 0 {
		s.Streaks.Failures = 0
	} else if 2*failed > len(s.Batch) {
		s.Streaks.Failures++
	}
}
