package bus

import (
	"context"
	"iter"
	"maps"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// chargeSpan is how many of the store's messages one read goes through, which bounds its memory.
	chargeSpan = 1 << 16
	// maxAgents bounds the runs whose agents are remembered. That of any other costs a read.
	maxAgents = 1 << 16
	// longestCall is how long a call counts as under way. Its end may have expired unseen.
	longestCall = 2 * time.Hour
)

// A Charge is what one model call has used or, while it is under way, is taken to have used if it is lost.
type Charge struct {
	Tenant, Agent, Worker string
	Model                 runtimes.ModelRef
	Spend                 flow.Spend
	// Seq and At are of the journal entry, by the server's clock.
	Seq uint64
	At  time.Time
}

// A ChargeReader follows every journal for its model calls. It is not safe for concurrent use.
type ChargeReader struct {
	// Through is the sequence up to which it has read.
	Through uint64

	store  *Store
	agents map[runRef]string
	// open holds the calls under way, by the subject of their journal.
	open map[string]Charge
}

type runRef struct{ tenant, runID string }

// A callsEntry is the part of a [journal.Entry] that says what was spent. The rest is most of it,
// and much dearer to decode than to skip.
type callsEntry struct {
	Run     string `json:"run"`
	Place   uint64 `json:"place"`
	Open    bool   `json:"open"`
	Holder  string `json:"holder"`
	Records []struct {
		CallStart *struct {
			Call     runtimes.ModelRef `json:"call"`
			Estimate flow.Spend        `json:"estimate"`
		} `json:"call_start"`
		CallEnd *struct {
			Spend flow.Spend `json:"spend"`
		} `json:"call_end"`
	} `json:"records"`
}

// NewChargeReader returns a reader of the entries with a sequence above after.
func (s *Store) NewChargeReader(after uint64) *ChargeReader {
	return &ChargeReader{Through: after, store: s, agents: map[runRef]string{}, open: map[string]Charge{}}
}

// Read returns the charges of the next calls to have ended, even with an error. Unless more is set,
// they include all that were journaled when it was called.
func (r *ChargeReader) Read(ctx context.Context) (charges []Charge, more bool, err error) {
	last, err := r.store.lastSeq(ctx)
	if err != nil || last <= r.Through {
		return nil, false, err
	}
	messages, until := r.next(ctx, last)
	for m, err := range messages {
		var ended []Charge
		switch {
		case err != nil:
		case strings.HasPrefix(m.subject, runPrefix):
			err = r.noteAgent(ctx, m)
		default:
			if ended, err = r.fold(ctx, m); err == nil {
				charges, r.Through = append(charges, ended...), m.seq
			}
		}
		if err != nil {
			return charges, false, err
		}
	}
	r.Through = until
	maps.DeleteFunc(r.open, func(_ string, call Charge) bool { return time.Since(call.At) > longestCall })
	return charges, until < last, nil
}

// next yields the runs and the journal entries as far as until, each run before its entries.
func (r *ChargeReader) next(ctx context.Context, last uint64) (_ iter.Seq2[*message, error], until uint64) {
	kept, until, ok := r.store.committer.tail.take(r.Through)
	if ok {
		return func(yield func(*message, error) bool) {
			for i := range kept {
				if !yield(&kept[i], nil) {
					return
				}
			}
		}, until
	}
	until = min(until, last, r.Through+chargeSpan)
	return func(yield func(*message, error) bool) {
		for _, prefix := range []string{runPrefix, logPrefix} {
			for m, err := range r.store.scan(ctx, prefix+">", r.Through, until) {
				if !yield(m, err) {
					return
				}
			}
		}
	}, until
}

// Open yields the calls that have been seen to start, and not to end.
func (r *ChargeReader) Open() iter.Seq[Charge] { return maps.Values(r.open) }

// fold changes nothing if it fails, so that the entry can be read again.
func (r *ChargeReader) fold(ctx context.Context, m *message) (ended []Charge, err error) {
	var entry callsEntry
	if err := r.decode(ctx, m, &entry); err != nil {
		return nil, err
	}
	run := runRef{token(m.subject, 2), entry.Run}
	call, open := r.open[m.subject]
	for _, record := range entry.Records {
		if record.CallStart == nil && record.CallEnd == nil {
			continue
		}
		if call.Agent, err = r.agentOf(ctx, run); err != nil {
			return nil, err
		}
		call.Tenant, call.Worker, call.Seq, call.At = run.tenant, entry.Holder, m.seq, m.at
		if start := record.CallStart; start != nil {
			call.Model, call.Spend, open = start.Call, start.Estimate, true
			continue
		}
		if !open {
			if call.Model, err = r.modelBefore(ctx, m, entry.Place); err != nil {
				return nil, err
			}
		}
		if call.Spend, open = record.CallEnd.Spend, false; call.Spend.Charge() != (flow.Budget{}) {
			ended = append(ended, call)
		}
	}
	if delete(r.open, m.subject); !entry.Open {
		delete(r.agents, run)
	} else if open {
		r.open[m.subject] = call
	}
	return ended, nil
}

// decode takes a value whose blob has been erased for an empty one.
func (r *ChargeReader) decode(ctx context.Context, m *message, v any) error {
	if err := r.store.unpack(ctx, m, v); !flow.HasCode(err, flow.CodeUnknownBlob) {
		return err
	}
	return nil
}

func (r *ChargeReader) noteAgent(ctx context.Context, m *message) error {
	var run struct {
		Agent struct {
			ID string `json:"id"`
		} `json:"agent"`
	}
	if err := r.decode(ctx, m, &run); err != nil {
		return err
	}
	if len(r.agents) == maxAgents {
		clear(r.agents)
	}
	r.agents[runRef{token(m.subject, 2), token(m.subject, 3)}] = run.Agent.ID
	return nil
}

func (r *ChargeReader) agentOf(ctx context.Context, run runRef) (string, error) {
	if agent, known := r.agents[run]; known {
		return agent, nil
	}
	m, err := r.store.last(ctx, runSubject(run.tenant, run.runID, "*"))
	if m != nil {
		err = r.noteAgent(ctx, m)
	}
	return r.agents[run], err
}

// modelBefore finds the model of a call that started before this reader did.
func (r *ChargeReader) modelBefore(ctx context.Context, end *message, place uint64) (model runtimes.ModelRef, err error) {
	for m, err := range r.store.scan(ctx, end.subject, place, end.seq-1) {
		var entry callsEntry
		if err == nil {
			err = r.decode(ctx, m, &entry)
		}
		if err != nil {
			return model, err
		}
		for _, record := range entry.Records {
			if record.CallStart != nil {
				model = record.CallStart.Call
			}
		}
	}
	return model, nil
}
