package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A lone server syncs once for each message, and six times for an atomic batch of any size.
	minBatch = 12
	// The server's own limit is 1,000 messages.
	maxBatch      = 512
	maxBatchBytes = 8 << 20
	// linger follows a batch, which costs the server a millisecond whatever its size. Only a fleet
	// that makes thousands of writes a second ever fills one.
	linger = 2 * time.Millisecond
)

// A committer groups writes so that they share a disk sync. A group is whatever gathered while
// the last one was being stored, so a lone write never waits. Writes are stored in the order submitted.
type committer struct {
	conn    *Conn
	nonIdle chan struct{}

	mu    sync.Mutex
	queue []commit
}

type commit struct {
	msg  nats.Msg
	done func(seq uint64, err error)
}

func startCommitter(conn *Conn) *committer {
	c := &committer{conn: conn, nonIdle: make(chan struct{}, 1)}
	go c.run()
	return c
}

// submit queues a write. Unless the connection closes, done is called once; it must not block.
func (c *committer) submit(msg nats.Msg, done func(seq uint64, err error)) {
	c.mu.Lock()
	c.queue = append(c.queue, commit{msg: msg, done: done})
	c.mu.Unlock()
	nudge(c.nonIdle)
}

// nudge fills a channel of capacity 1, if it is not full already.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (c *committer) run() {
	for {
		select {
		case <-c.nonIdle:
		case <-c.conn.closed:
			return
		}
		for group := c.take(); len(group) > 0; group = c.take() {
			if c.store(group); minBatch <= len(group) && len(group) < maxBatch/2 {
				time.Sleep(linger)
			}
		}
	}
}

// take returns the next group. The server does not hold a wildcard fence against the other writes
// of the same batch, so a group ends before the second use of one.
func (c *committer) take() []commit {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, wildcards := 0, map[string]bool{}
	for size := 0; n < min(len(c.queue), maxBatch) && size < maxBatchBytes; n++ {
		msg := &c.queue[n].msg
		if fence := msg.Header.Get(jetstream.ExpectedLastSubjSeqSubjHeader); fence != "" {
			if wildcards[fence] {
				break
			}
			wildcards[fence] = true
		}
		size += len(msg.Data)
	}
	group := slices.Clone(c.queue[:n])
	clear(c.queue[:n]) // so that what has been stored can be freed
	c.queue = c.queue[n:]
	return group
}

// store halves a batch that is rejected, so that one stale fence does not cost all the others a sync each.
func (c *committer) store(group []commit) {
	switch half := len(group) / 2; {
	case len(group) >= minBatch && c.storeAtomically(group):
	case half >= minBatch:
		c.store(group[:half])
		c.store(group[half:])
	default:
		c.storeSingly(group)
	}
}

func (c *committer) storeSingly(group []commit) {
	asked := make([]*question, len(group))
	for i, write := range group {
		asked[i] = c.conn.ask(write.msg, answerTimeout)
	}
	for i, write := range group {
		write.done(readAck(asked[i].answer(context.Background())))
	}
}

// storeAtomically reports false if the server rejected the batch. One stale fence is enough for
// that, and the server does not say whose it was.
func (c *committer) storeAtomically(group []commit) bool {
	id := rand.Text()
	batched := func(i int) nats.Msg {
		msg := group[i].msg
		msg.Header = nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)}}
		maps.Copy(msg.Header, group[i].msg.Header)
		return msg
	}
	for i := range len(group) - 1 {
		if c.conn.nc.PublishMsg(new(batched(i))) != nil {
			return false // and the server drops the unfinished batch
		}
	}
	final := batched(len(group) - 1)
	final.Header.Set("Nats-Batch-Commit", "1")
	last, err := readAck(c.conn.ask(final, answerTimeout).answer(context.Background()))
	if _, rejected := errors.AsType[*jetstream.APIError](err); rejected {
		return false
	}
	for i, write := range group {
		write.done(last-uint64(len(group)-1-i), err) // a batch is stored without gaps
	}
	return true
}

// An ack is JetStream's answer to a write.
type ack struct {
	Seq   uint64              `json:"seq,omitzero"`
	Error *jetstream.APIError `json:"error,omitzero"`
}

func readAck(msg *nats.Msg, err error) (uint64, error) {
	if err != nil {
		return 0, err
	}
	var a ack
	if err := json.Unmarshal(msg.Data, &a); err != nil {
		return 0, fmt.Errorf("read JetStream's answer: %w", err)
	}
	if a.Error != nil {
		return 0, classify(a.Error)
	}
	return a.Seq, nil
}

// The server's error codes that the store acts on.
const (
	codeFenced = jetstream.JSErrCodeStreamWrongLastSequence
	// codeInFlight looks like a fence, but only says that another write to the subject is under way.
	codeInFlight jetstream.ErrorCode = 10164
)

func classify(err *jetstream.APIError) error {
	if err.ErrorCode == codeInFlight || err.Code == http.StatusTooManyRequests || err.Code >= http.StatusInternalServerError {
		return fmt.Errorf("%w: %w", errTransient, err)
	}
	return err
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	apiErr, ok := errors.AsType[*jetstream.APIError](err)
	return ok && apiErr.ErrorCode == code
}
