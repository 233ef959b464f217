package bus

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrFenced means that someone else wrote first, and nothing was stored.
var ErrFenced = errors.New("another writer got there first")

// A write is one message for the store. It travels to the central committer as it is.
type write struct {
	Subject string      `json:"subject"`
	Data    []byte      `json:"data"`
	Header  nats.Header `json:"header"`
	// Fence, if set, is a subject whose last message must be the one at After, or none if that is 0.
	Fence string `json:"fence"`
	After uint64 `json:"after"`
	// Pieces is set if Data names a large value that is stored in that many pieces.
	Pieces int `json:"pieces"`
	// Events is where the writer will publish next, unless it is told that they would go unheard.
	Events  string `json:"events"`
	unheard atomic.Bool
}

func (w *write) msg() nats.Msg {
	msg := nats.Msg{Subject: w.Subject, Data: w.Data, Header: nats.Header{}}
	maps.Copy(msg.Header, w.Header)
	if w.Fence != "" {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.After, 10))
	}
	if w.fencedElsewhere() {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, w.Fence)
	}
	if w.Pieces > 0 {
		msg.Header.Set(piecesHeader, strconv.Itoa(w.Pieces))
	}
	return msg
}

func (w *write) fencedElsewhere() bool { return w.Fence != "" && w.Fence != w.Subject }

// size is at least the bytes that the write takes in a message.
func (w *write) size() int {
	const rest = 128
	return len(w.Subject) + len(w.Fence) + len(w.Events) + len(w.Data) + rest
}

// A receipt waits for one try at a write. It must be called, and only once.
type receipt func(context.Context) (seq uint64, err error)

// route starts a write in the way that suits the server. One goroutine's writes keep their order.
func (s *Store) route(w *write) receipt {
	w.unheard.Store(false)
	// Raft groups a cluster's writes by itself, and a lone write has nothing to be grouped with.
	if alone := s.traffic.enter(); s.replicas > 1 || alone && !s.committer.central.Load() {
		asked := s.conn.ask(w.msg(), answerTimeout)
		return func(ctx context.Context) (uint64, error) {
			defer s.traffic.leave()
			return readAck(asked.answer(ctx))
		}
	}

	var seq uint64
	stored := make(chan error, 1)
	s.committer.submit(commit{w, func(at uint64, err error) {
		seq = at
		stored <- err
	}})
	return func(ctx context.Context) (uint64, error) {
		defer s.traffic.leave()
		select {
		case err := <-stored:
			return seq, err
		case <-s.conn.closed:
			return 0, s.conn.Err()
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// traffic tells whether a process's writes overlap.
type traffic struct {
	mu         sync.Mutex
	underWay   int
	overlapped time.Time
}

// enter reports whether a write is alone, and has been for a while. No earlier one can then be overtaken.
func (t *traffic) enter() (alone bool) {
	const quiet = 100 * time.Millisecond
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.underWay++; t.underWay > 2 { // two may be one submit's
		t.overlapped = time.Now()
	}
	return t.underWay == 1 && time.Since(t.overlapped) > quiet
}

func (t *traffic) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.underWay--
}

// put stores a write, however long the store is away, and returns its sequence.
func (s *Store) put(ctx context.Context, w *write) (uint64, error) {
	return s.confirm(ctx, w, nil)
}

// confirm is put for a write that may have been sent once already. A write with no fence can be
// stored twice.
func (s *Store) confirm(ctx context.Context, w *write, sent receipt) (seq uint64, err error) {
	doubting := s.doubtRefusals(w)
	if sent != nil {
		seq, err = doubting(sent(ctx))
	}
	unsure := errors.Is(err, errTransient)
	if sent == nil || unsure {
		err = s.conn.persist(ctx, func() (err error) {
			seq, err = doubting(s.send(w)(ctx))
			unsure = unsure || errors.Is(err, errTransient)
			return err
		})
	}
	if !hasCode(err, codeFenced) {
		return seq, err
	}
	if !unsure {
		return 0, ErrFenced
	}
	// What fenced us may be our own earlier try, whose answer was lost. That counts only while it is
	// still the last, or we would act on an intent that a successor has already closed. A message id
	// could not tell: a cluster calls any write that reuses one a success, even a deposed writer's.
	last, err := s.fencedBy(ctx, w)
	if err != nil {
		return 0, err
	}
	if last == nil || !bytes.Equal(last.data, w.Data) {
		return 0, ErrFenced
	}
	return last.seq, nil
}
