package batch

import (
	"context"
	"sync"
)

// turns lets the lines of a session be submitted in the file's order, which is then the order of
// their conversation.
type turns struct {
	mu sync.Mutex
	// last has, for each session with a line yet to be submitted, what its newest line will close.
	last map[string]chan struct{}
}

// A turn is one line's place in its session.
type turn struct {
	before <-chan struct{}
	// pass lets the next line go. It may be called more than once.
	pass func()
}

func (t *turns) take(session string) turn {
	if session == "" {
		return turn{pass: func() {}}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	before, passed := t.last[session], make(chan struct{})
	t.last[session] = passed
	return turn{before, sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.last[session] == passed {
			delete(t.last, session)
		}
		close(passed)
	})}
}

func (t turn) await(ctx context.Context) error {
	if t.before != nil {
		select {
		case <-t.before:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
