package session

import (
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
)

const (
	// warmFor is also how long an erased conversation can stay in a worker's memory.
	warmFor      = 2 * time.Minute
	maxWarmBytes = 64 << 20
	// Roughly what a state takes besides its text, and what each of its messages and model calls does.
	stateBytes, itemBytes = 4 << 10, 512
)

// warmStates keeps the states that a worker has just left, so that its next turn in a session reads
// only what is new. They are no more than a copy of the journal.
type warmStates struct {
	mu     sync.Mutex
	states map[bus.SessionKey]*warmState
	bytes  int
}

// A warmState is the fold of a journal up to seq.
type warmState struct {
	state  *journal.State
	seq    uint64
	bytes  int
	expiry *time.Timer
}

// keep takes the state over. When there is no room it is dropped, since the others will soon expire.
func (w *warmStates) keep(key bus.SessionKey, state *journal.State, seq uint64) {
	messages := state.Messages()
	warm := &warmState{state: state, seq: seq, bytes: stateBytes + itemBytes*(len(messages)+len(state.Ledger())) + gate.BytesPerToken*gate.Tokens(messages...)}
	for i := range messages {
		for _, part := range messages[i].Content {
			warm.bytes += len(part.Data)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.states[key] != nil || w.bytes+warm.bytes > maxWarmBytes {
		return
	}
	if w.states == nil {
		w.states = map[bus.SessionKey]*warmState{}
	}
	w.states[key], w.bytes, warm.expiry = warm, w.bytes+warm.bytes, time.AfterFunc(warmFor, func() { w.take(key) })
}

// take hands a session's state over, or returns nil.
func (w *warmStates) take(key bus.SessionKey) *warmState {
	w.mu.Lock()
	defer w.mu.Unlock()
	warm := w.states[key]
	if warm != nil {
		warm.expiry.Stop()
		w.bytes -= warm.bytes
		delete(w.states, key)
	}
	return warm
}
