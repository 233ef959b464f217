package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/telemetry"
)

// errorTypes are the codes of a failed call that are labels. A runtime can make up others.
var errorTypes = []flow.Code{
	flow.Code(runtimes.Aborted), flow.Code(runtimes.AuthenticationFailed), flow.Code(runtimes.InvalidRequest),
	flow.Code(runtimes.RateLimited), flow.Code(runtimes.ProviderUnavailable), flow.Code(runtimes.RuntimeFailure),
	flow.CodeInputTooLarge, flow.CodeContractViolation,
}

// measureCommit counts what has just been stored, which is the last that the state has folded. A record
// is stored once, whoever resumes the run, so it is counted once.
func (s *Sessions) measureCommit(ctx context.Context, state *journal.State, records []journal.Record) {
	run, ledger := state.Run, state.Ledger()
	found := func(f *journal.Finding) {
		if f != nil {
			s.Metrics.Found(ctx, run.Tenant, string(f.Surface), f.Blocked)
		}
	}
	// Going backward, the ledger's last entry is always that of the record in hand.
	for _, r := range slices.Backward(records) {
		switch last := len(ledger) - 1; {
		case r.Claim != nil && r.Claim.Worked == 0 && state.Attempts == 1:
			s.Metrics.Began(ctx, run.Flow.Pool, r.At.Sub(run.Accepted))
		case r.CallStart != nil:
			ledger = ledger[:last]
		case r.Denial != nil:
			if r.Denial.Reason != flow.DeniedByAbort {
				s.Metrics.Denied(ctx, route(run, &ledger[last]), cmp.Or(ledger[last].Violation, string(r.Denial.Reason)))
			}
			ledger = ledger[:last]
		case r.CallEnd != nil:
			s.measureCall(ctx, run, &ledger[last], r.CallEnd)
			for i := range r.CallEnd.Findings {
				found(&r.CallEnd.Findings[i])
			}
		case r.ToolEnd != nil:
			s.Metrics.ToolEnded(ctx, run.Tenant, r.ToolEnd.Failed, r.ToolEnd.Unknown)
			found(r.ToolEnd.Finding)
		default:
			found(r.Finding)
		}
	}
}

func route(run *flow.Run, entry *flow.LedgerEntry) telemetry.Route {
	return telemetry.Route{Tenant: run.Tenant, Provider: entry.Provider, Model: entry.Model}
}

func (s *Sessions) measureCall(ctx context.Context, run *flow.Run, entry *flow.LedgerEntry, end *journal.CallEnd) {
	if entry.Violation != "" { // its bytes were kept back, so no provider was called
		s.Metrics.Denied(ctx, route(run, entry), entry.Violation)
		return
	}
	usage := end.Spend.Usage
	call := telemetry.Call{
		Route: route(run, entry), Outcome: string(end.Outcome), Took: entry.Ended.Sub(entry.Started), FirstToken: end.FirstToken,
		Tokens:    telemetry.Tokens{Input: usage.Input, Output: usage.Output, CacheRead: usage.CacheRead, CacheCreation: usage.CacheCreation},
		USD:       end.Spend.Cost.USD,
		Estimated: end.Spend.UsageSource != flow.UsageReported,
		Unpriced:  usage.Total() > 0 && end.Spend.Cost.Status != flow.CostComplete,
		Breached:  end.Breached,
	}
	switch {
	case end.Result != nil: // the ledger's times include a commit
		call.Took = cmp.Or(end.Result.Latency, call.Took)
	case end.Outcome == flow.CallLost:
		call.Took = 0
	case end.Outcome == flow.CallAborted:
		call.ErrorType = string(runtimes.Aborted)
	case slices.Contains(errorTypes, entry.ErrorCode):
		call.ErrorType = string(entry.ErrorCode)
	default:
		call.ErrorType = "_OTHER"
	}
	s.Metrics.Called(ctx, &call)
}

func (s *Sessions) measureEnd(ctx context.Context, state *journal.State, done *journal.Done) {
	run := state.Run
	s.Metrics.Ended(ctx, telemetry.Outcome{
		Tenant: run.Tenant, Agent: run.Agent.ID, Status: string(done.Outcome.Status), Reason: string(done.Outcome.TerminateReason.Kind),
		Took: done.At.Sub(run.Accepted),
	})
}
