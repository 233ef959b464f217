// Package memo remembers what was made of a text, within a bound on memory.
package memo

import "sync"

// A Table is safe for concurrent use.
type Table[V any] struct {
	// Limit is how many bytes the texts and their values may take up.
	Limit int
	// Make returns the value for a text, and about how many bytes that value holds.
	Make func(text []byte) (value V, size int)

	mu      sync.RWMutex
	entries map[string]entry[V]
	size    int
}

type entry[V any] struct {
	value V
	size  int
}

// Get returns the value for a text, which all callers share.
func (t *Table[V]) Get(text []byte) V {
	t.mu.RLock()
	e, ok := t.entries[string(text)]
	t.mu.RUnlock()
	if !ok {
		const overhead = 128
		e.value, e.size = t.Make(text)
		if e.size += len(text) + overhead; e.size <= t.Limit {
			t.put(string(text), e)
		}
	}
	return e.value
}

// put makes room by dropping entries at random, which costs a hit no bookkeeping.
func (t *Table[V]) put(text string, e entry[V]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.entries[text]; ok {
		return
	}
	for key, old := range t.entries {
		if t.size+e.size <= t.Limit {
			break
		}
		delete(t.entries, key)
		t.size -= old.size
	}
	if t.entries == nil {
		t.entries = map[string]entry[V]{}
	}
	t.entries[text] = e
	t.size += e.size
}
