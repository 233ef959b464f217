package journal

import "github.com/flowfleet/flowfleet/flow"

// Claiming returns the records with which a worker takes the run up. They close what its last
// worker left open and that cannot simply be done again.
func (s *State) Claiming(worker string) (records []Record) {
	switch {
	case s.Begun():
	case s.Run.Blocked != "":
		records = append(records, Record{Finding: &Finding{Surface: flow.SurfaceInput, Reason: s.Run.Blocked, Blocked: true}})
	default:
		records = append(records, Record{Input: s.Run.Request.Input})
	}
	if s.Call != nil {
		records = append(records, Record{CallEnd: s.lostCall()})
	}
	for _, call := range s.Batch {
		if call.Start != nil && call.End == nil && !call.Start.Repeatable {
			records = append(records, Record{ToolEnd: UnknownOutcome(call.ID, "the worker was lost while the tool ran")})
		}
	}
	return append(records, Record{Claim: &Claim{Worker: worker, Worked: s.Worked}})
}

// Answering returns the records that give a call its result without running it.
func (c *ToolCall) Answering(end *ToolEnd) []Record {
	if c.Start != nil {
		return []Record{{ToolEnd: end}}
	}
	return []Record{{ToolStart: &ToolStart{ID: c.ID, Repeatable: true}}, {ToolEnd: end}}
}

// Abandoning returns the records that close whatever is open. Every tool call gets a result, since
// providers refuse a conversation in which one has none.
func (s *State) Abandoning() (records []Record) {
	if s.Call != nil {
		records = append(records, Record{CallEnd: s.lostCall()})
	}
	for _, call := range s.Batch {
		switch {
		case call.End != nil:
		case call.Start != nil && call.Start.Effect:
			records = append(records, Record{ToolEnd: UnknownOutcome(call.ID, "the run ended while the tool ran")})
		default:
			records = append(records, call.Answering(NoResult(call.ID))...)
		}
	}
	return records
}

// Closing returns the records that end the run.
func (s *State) Closing(end End) []Record { return append(s.Abandoning(), Record{End: &end}) }
