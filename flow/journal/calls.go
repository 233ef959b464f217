package journal

import "github.com/flowfleet/flowfleet/flow"

func (s *State) denied(denial *Denial) flow.Event {
	s.calls++
	return flow.Event{
		Type:      flow.EventProviderDenied,
		RequestID: s.RequestID(),
		Reason:    denial.Reason,
		Violation: denial.Violation,
	}
}

func (s *State) callStarted(call *CallStart) flow.Event {
	s.calls++
	s.Call = call
	return flow.Event{
		Type:            flow.EventProviderRequest,
		RequestID:       s.RequestID(),
		Purpose:         call.Purpose,
		Provider:        call.Model.Provider,
		Model:           call.Model.Model,
		MaxOutputTokens: call.MaxOutputTokens,
		Boundary:        flow.BoundaryStreamDispatch,
	}
}

func (s *State) callEnded(end *CallEnd, events []flow.Event) []flow.Event {
	call, reply, out := s.Call, end.Result, &s.outcome
	s.Call = nil
	ended := flow.Event{
		Type:      flow.EventProviderRequestEnd,
		RequestID: s.RequestID(),
		Outcome:   flow.EventOutcome{Call: end.Outcome},
		Boundary:  flow.BoundaryStreamDispatch,
	}
	if reply == nil {
		if end.Outcome == flow.CallError {
			s.Failures++
		}
		if end.Partial != "" {
			out.FinalText = end.Partial
		}
		return append(events, ended)
	}

	s.Reply, s.Pending = reply, reply.Message.ToolCalls
	s.Iterations++
	s.Failures, s.Crashes = 0, 0
	s.cost = s.cost.Plus(end.Cost)
	out.FinalText = reply.Message.Content.String()
	out.TokenBreakdown = out.TokenBreakdown.Plus(reply.Usage)
	out.ContextTokens, out.ContextWindow = reply.Usage.Total(), call.ContextWindow
	out.ServingProvider, out.ServingModel, out.ModelSource = call.Model.Provider, reply.Model, reply.ModelSource

	ended.ServedModel, ended.Usage = reply.Model, &reply.Usage
	events = append(events, ended)
	if out.FinalText != "" {
		events = append(events, flow.Event{Type: flow.EventMessage, RequestID: ended.RequestID, Text: out.FinalText})
	}
	if out.ContextTokens > 0 {
		events = append(events, flow.Event{
			Type:          flow.EventContextGauge,
			ContextTokens: out.ContextTokens,
			ContextWindow: out.ContextWindow,
			TotalTokens:   out.TokenBreakdown.Total(),
		})
	}
	return events
}
