package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A leader that was frozen or cut off goes on answering for a moment when it is back, from what it
// knew, and can be quicker than its successor. It cannot store anything. But it can refuse a good
// write, and its reads can make a run that has work to do seem to be waiting, or not to exist.

// secondAnswerWait is how long the true leader has to contradict an answer that is already in.
const secondAnswerWait = 250 * time.Millisecond

const (
	leaderRead = "$JS.API.STREAM.MSG.GET." + streamName
	// readMark ends the reply subject of a read whose answers are compared.
	readMark = "-read"
)

// disputes counts the reads to which two leaders gave different answers.
type disputes struct {
	watched atomic.Bool

	mu    sync.Mutex
	count uint64
	// recent and older hold the checksum of each read's answer, by its reply subject.
	recent, older map[string]uint32
	rotated       time.Time
}

func (d *disputes) hear(answer *nats.Msg) {
	if len(answer.Data) == 0 || bytes.Contains(answer.Data[:min(len(answer.Data), 128)], []byte(`"code":503`)) {
		return // it says that there is no leader, and nothing of the stream
	}
	sum := crc32.ChecksumIEEE(answer.Data)
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.rotated) > answerTimeout {
		d.older, d.recent, d.rotated = d.recent, map[string]uint32{}, time.Now()
	}
	for _, answers := range [...]map[string]uint32{d.recent, d.older} {
		if earlier, ok := answers[answer.Subject]; ok && earlier != sum {
			d.count++
		}
	}
	d.recent[answer.Subject] = sum
}

func (d *disputes) soFar() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.count
}

// Witness returns a function that reports whether the reads made since can be relied on for a step
// that cannot be taken back. On a cluster it takes a moment.
func (s *Store) Witness() (reliable func(context.Context) bool) {
	if s.replicas == 1 {
		return func(context.Context) bool { return true }
	}
	disputes := &s.conn.replies.disputes
	disputes.watched.Store(true)
	before := disputes.soFar()
	return func(ctx context.Context) bool {
		return s.conn.sleep(ctx, secondAnswerWait) == nil && disputes.soFar() == before
	}
}

// doubtRefusals returns a filter for the answers to a write. A refusal from a server that lacks the
// very message that the write follows is worth another try. Only if that lasts has the message been removed.
func (s *Store) doubtRefusals(w *write) func(uint64, error) (uint64, error) {
	var since time.Time
	return func(seq uint64, err error) (uint64, error) {
		refusal, ok := errors.AsType[*jetstream.APIError](err)
		if !ok || refusal.ErrorCode != codeFenced || s.replicas == 1 {
			return seq, err
		}
		var last uint64
		if _, unread := fmt.Sscanf(refusal.Description, "wrong last sequence: %d", &last); unread != nil || last >= w.After {
			return seq, err
		}
		if since.IsZero() {
			since = time.Now()
		}
		if time.Since(since) > patience {
			return seq, err
		}
		return 0, fmt.Errorf("%w: the server that answered is behind", errTransient)
	}
}

// fencedBy reads the message that a write was refused for, or nil if that has been removed.
func (s *Store) fencedBy(ctx context.Context, w *write) (*message, error) {
	for {
		reliable := s.Witness()
		last, err := s.last(ctx, w.Fence)
		if err != nil || last != nil && last.seq > w.After || reliable(ctx) {
			return last, err
		}
	}
}
