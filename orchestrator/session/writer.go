package session

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
)

// A Writer appends to the journal for one turn. Each append is fenced on the one before, so of all
// who believe that they have the session, only one can go on.
type Writer struct {
	turn    *Turn
	state   *journal.State
	live    *bus.Live
	records []journal.Record
	events  []flow.Event
	err     error
	// compacted is the latest entry with a compaction that this writer stored.
	compacted uint64
	// committed is the last entry that this writer stored.
	committed atomic.Pointer[journal.Entry]
}

// Writer returns the writer that goes on from a loaded state, and publishes each event once it is stored.
func (t *Turn) Writer(state *journal.State, live *bus.Live) *Writer {
	return &Writer{turn: t, state: state, live: live}
}

// State reflects every record added, committed or not.
func (w *Writer) State() *journal.State { return w.state }

// Add holds records back for the next commit.
func (w *Writer) Add(records ...journal.Record) {
	now := time.Now()
	for _, record := range records {
		record.At = now
		w.events = w.state.Apply(&record, w.events)
		w.records = append(w.records, record)
	}
}

// Commit stores what was added as one entry. Once it has failed, it always does.
func (w *Writer) Commit(ctx context.Context) error {
	if len(w.records) == 0 {
		return w.err
	}
	return w.confirm(ctx)
}

// confirm commits even if nothing was added, which shows that the run is still this writer's.
func (w *Writer) confirm(ctx context.Context) error {
	if w.err != nil {
		return w.err
	}
	t, s := w.turn, w.state
	entry := &journal.Entry{
		Run: t.Run.ID(), Place: t.place, Open: s.End == nil, Holder: s.Holder, Wakeup: t.wakeup, Wait: s.Wait, Base: t.head.Base, Records: w.records,
	}
	if s.Conversation.Answered { // until then, the end of the run could undo its compaction
		entry.Base = max(entry.Base, w.compacted)
	}
	if w.err = t.sessions.Store.AppendLive(context.WithoutCancel(ctx), t.key, t.head.Seq, entry, w.live, w.events); w.err != nil {
		return w.err
	}
	if slices.ContainsFunc(w.records, func(r journal.Record) bool { return r.Compaction != nil }) {
		w.compacted = entry.Seq
	}
	t.sessions.measureCommit(ctx, s, w.records)
	entry.Records, w.records, w.events = nil, nil, w.events[:0]
	t.head = entry
	w.committed.Store(entry)
	return nil
}

// Deposed reports whether the run has passed to someone else, which the next commit would show in
// any case. Unlike the other methods, it may be called from any goroutine.
func (w *Writer) Deposed(ctx context.Context) bool {
	ours := w.committed.Load()
	if ours == nil {
		return false
	}
	head, err := w.turn.sessions.Store.Head(ctx, w.turn.key)
	return err == nil && head.Seq > ours.Seq && (head.Run != ours.Run || head.Holder != ours.Holder)
}

// Close keeps the state for the session's next turn here, if one is likely and all of it is stored.
// The state must not be used afterwards.
func (w *Writer) Close() {
	s := w.state
	if w.err == nil && len(w.records) == 0 && (s.Wait != nil || s.End != nil && !s.Run.Founds()) {
		w.turn.sessions.warm.keep(w.turn.key, s, w.turn.head.Seq)
	}
}

// Release gives the run up for another worker to go on with.
func (w *Writer) Release(ctx context.Context) error {
	w.Add(journal.Record{Release: true})
	return w.Commit(ctx)
}

// Finish ends the run and settles it.
func (w *Writer) Finish(ctx context.Context, end journal.End) error {
	if err := w.stopChildren(ctx, end.Reason.Kind); err != nil {
		return err
	}
	w.Add(w.state.Closing(end)...)
	if err := w.Commit(ctx); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := w.turn.settle(ctx, w.state, w.live); err != nil {
		return err
	}
	return w.turn.passOn(ctx)
}
