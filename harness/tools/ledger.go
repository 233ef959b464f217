package tools

import (
	"slices"
	"sync"

	"github.com/flowfleet/flowfleet/flow"
)

// A Ledger collects what a sandbox granted and denied to one call. It is journaled with the result,
// and is safe for concurrent use.
type Ledger struct {
	mu    sync.Mutex
	lines []flow.Capability
}

// Record adds a line.
func (l *Ledger) Record(line flow.Capability) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, line)
}

// Lines returns the lines so far.
func (l *Ledger) Lines() []flow.Capability {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}
