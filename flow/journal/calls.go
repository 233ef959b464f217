package journal

import (
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A Setback is a model call that gave no reply, and not because the run was interrupted.
type Setback struct {
	Model runtimes.ModelRef
	At    time.Time
	// Billed means that the call used tokens all the same.
	Billed bool
	// Rationed is as in [CallStart].
	Rationed bool
	Fault
}

func (s *State) setBack(purpose flow.Purpose, setback Setback) {
	switch {
	case purpose == flow.PurposeSummary:
		s.SummarySetbacks = append(s.SummarySetbacks, setback)
	case purpose == flow.PurposeGrace:
		s.Graced = true
	case setback.Error.Code == flow.CodeInputTooLarge:
		s.Overflow = &setback
		s.Overflows++
	default:
		s.Setbacks = append(s.Setbacks, setback)
	}
}

// Ledger returns every attempt to call a model. The caller must not change it.
func (s *State) Ledger() []flow.LedgerEntry { return s.ledger }

func (s *State) enter(call flow.Call, at time.Time) *flow.LedgerEntry {
	s.ledger = append(s.ledger, flow.LedgerEntry{Worker: s.Holder, Call: call, Started: at.UTC()})
	entry := &s.ledger[len(s.ledger)-1]
	entry.RequestID = s.RequestID()
	return entry
}

func (s *State) denied(denial *Denial, at time.Time) flow.Event {
	entry := s.enter(denial.Call, at)
	entry.Ended, entry.Outcome = entry.Started, flow.CallDenied
	if denial.Error != nil {
		entry.Violation = denial.Error.Violation
		s.setBack(entry.Purpose, Setback{Model: denial.Call.Ref(), At: at, Fault: Fault{Error: *denial.Error}})
	}
	return flow.Event{
		Type:      flow.EventProviderDenied,
		RequestID: entry.RequestID,
		Reason:    string(denial.Reason),
		Violation: entry.Violation,
		Purpose:   entry.Purpose,
		Provider:  entry.Provider,
		Model:     entry.Model,
	}
}

func (s *State) callStarted(start *CallStart, at time.Time) flow.Event {
	s.Call = start
	entry := s.enter(start.Call, at)
	return flow.Event{
		Type:              flow.EventProviderRequest,
		RequestID:         entry.RequestID,
		Purpose:           entry.Purpose,
		Provider:          entry.Provider,
		Model:             entry.Model,
		MaxOutputTokens:   entry.MaxOutputTokens,
		OmittedToolImages: entry.OmittedToolImages,
		Boundary:          flow.BoundaryStreamDispatch,
	}
}

// lostCall closes the call under way. The provider has probably read the prompt, and will bill it.
func (s *State) lostCall() *CallEnd { return &CallEnd{Outcome: flow.CallLost, Spend: s.Call.Estimate} }

func (s *State) callEnded(end *CallEnd, at time.Time, events []flow.Event) []flow.Event {
	start, entry := s.Call, &s.ledger[len(s.ledger)-1]
	s.Call = nil
	entry.Ended, entry.Outcome, entry.Spend, entry.LimitBreached = at.UTC(), end.Outcome, &end.Spend, end.Breached
	if end.Sent != nil {
		entry.Call = *end.Sent
	}
	if end.Fault != nil {
		entry.ErrorCode, entry.Violation = end.Fault.Error.Code, end.Fault.Error.Violation
		s.setBack(entry.Purpose, Setback{Model: start.Call.Ref(), At: at, Billed: end.Spend.Usage.Total() > 0, Rationed: start.Rationed, Fault: *end.Fault})
	}
	if end.Partial != "" {
		s.outcome.FinalText = s.continued() + end.Partial
	}
	s.Spent = s.Spent.Plus(end.Spend.Charge())
	ended := flow.Event{
		Type:          flow.EventProviderRequestEnd,
		RequestID:     entry.RequestID,
		Outcome:       flow.EventOutcome{Call: end.Outcome},
		Violation:     entry.Violation,
		LimitBreached: end.Breached,
		Boundary:      flow.BoundaryStreamDispatch,
	}
	// Only what providers reported counts toward the outcome. Estimates are for the ledger.
	if end.Spend.UsageSource == flow.UsageReported {
		ended.Usage = &end.Spend.Usage
		s.outcome.TokenBreakdown, s.cost = s.outcome.TokenBreakdown.Plus(end.Spend.Usage), s.cost.Plus(end.Spend.Cost)
	}
	if end.Result == nil {
		return append(events, ended)
	}
	if end.Result.ModelSource == runtimes.ModelReported {
		entry.ServedModel, ended.ServedModel = end.Result.Model, end.Result.Model
	}
	if s.Crashes = 0; end.Spend.UsageSource != flow.UsageReported {
		s.cost = s.cost.Plus(flow.Cost{Status: flow.CostUnknown})
	}
	events = append(events, ended)
	for i := range end.Findings {
		events = append(events, end.Findings[i].event())
	}
	if end.Aside {
		s.Summary = new(end.Result.Message.Content.String())
		return events
	}
	return s.replied(start, end, events)
}
