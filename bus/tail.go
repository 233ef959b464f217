package bus

import (
	"slices"
	"strings"
	"sync"
	"time"
)

// maxTailBytes is what a busy fleet writes in a few seconds, and the tail is taken every second.
const maxTailBytes = 32 << 20

// A tail holds the runs and journal entries that the central committer has just stored, so that they
// need not be read back to be counted. Reading an entry costs the server as much as storing it.
type tail struct {
	// mu is held while a group is stored, so that whoever has seen a sequence in the store finds it here.
	mu sync.Mutex
	// Every write above after, up to and including through, has passed by.
	after, through uint64
	messages       []message
	bytes          int
}

// add needs the mutex. The write was stored at some time between sent and now.
func (t *tail) add(w *write, seq uint64, sent time.Time) {
	const day = 24 * time.Hour
	switch {
	case t.bytes > maxTailBytes, !sent.Truncate(day).Equal(time.Now().Truncate(day)): // only the store knows which day's it is
		t.restart(seq)
		return
	case seq != t.through+1:
		t.restart(seq - 1)
	}
	if t.through = seq; strings.HasPrefix(w.Subject, logPrefix) || strings.HasPrefix(w.Subject, runPrefix) {
		t.messages = append(t.messages, message{subject: w.Subject, seq: seq, at: sent, data: w.Data, pieces: w.Pieces})
		t.bytes += len(w.Data)
	}
}

func (t *tail) restart(after uint64) {
	t.after, t.through, t.messages, t.bytes = after, after, nil, 0
}

// take returns the messages above a sequence, as far as through, and forgets them. If it lacks the
// first of those, it returns where it begins instead.
func (t *tail) take(after uint64) (messages []message, through uint64, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if after < t.after {
		return nil, t.after, false
	}
	defer t.restart(t.through)
	if after >= t.through {
		return nil, Latest, false
	}
	return slices.DeleteFunc(t.messages, func(m message) bool { return m.seq <= after }), t.through, true
}
