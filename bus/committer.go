package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A lone server syncs once for each message, and six times for an atomic batch of any size, or
	// once if that is staged in memory.
	minBatch, minStagedBatch = 12, 4
	// The server's own limit is 1,000 messages.
	maxBatch      = 512
	maxBatchBytes = 8 << 20
	// A batch costs the server much the same whatever its size, until it has fullBatch writes.
	fullBatch, maxLinger = 128, 10 * time.Millisecond
)

// A committer groups writes so that they share a disk sync. A group is whatever gathered while
// the last one was being stored, so a quiet fleet's writes never wait. Writes are stored in the order submitted.
type committer struct {
	conn    *Conn
	nonIdle chan struct{}
	// central means that it commits for the whole fleet.
	central atomic.Bool
	tail    tail

	mu    sync.Mutex
	queue []commit
}

type commit struct {
	*write
	done func(seq uint64, err error)
}

func startCommitter(conn *Conn) *committer {
	c := &committer{conn: conn, nonIdle: make(chan struct{}, 1)}
	go c.run()
	return c
}

// submit queues writes. Unless the connection closes, each done is called once; it must not block.
func (c *committer) submit(writes ...commit) {
	c.mu.Lock()
	c.queue = append(c.queue, writes...)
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
		for c.commitGroup() {
		}
	}
}

// commitGroup reports false if there is none.
func (c *committer) commitGroup() bool {
	relays, room := c.relays(), maxBatchBytes
	if relays {
		room = c.conn.maxBody()
	}
	group := c.take(room)
	switch {
	case len(group) == 0:
		return false
	case relays:
		if c.relay(group); c.waiting() < minBatch {
			time.Sleep(relayPause)
		}
	default:
		c.tail.mu.Lock()
		c.store(group)
		c.tail.mu.Unlock()
		if len(group) >= minBatch {
			c.linger(min(len(group)+c.waiting(), fullBatch))
		}
	}
	return true
}

// linger gives the writers of a batch the time to come back for the next. After a burst that is
// not repeated, one group waits in vain.
func (c *committer) linger(writers int) {
	for deadline := time.After(maxLinger); c.waiting() < writers; {
		select {
		case <-c.nonIdle:
		case <-deadline:
			return
		}
	}
}

func (c *committer) waiting() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue)
}

// take returns the next group, which passes room only if it is of one write. The server does not hold
// a wildcard fence against the other writes of the same batch, so a group ends before the second use of one.
func (c *committer) take(room int) []commit {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, wildcards := 0, map[string]bool{}
	for ; n < min(len(c.queue), maxBatch); n++ {
		w := c.queue[n]
		if room -= w.size(); room < 0 && n > 0 || wildcards[w.Fence] {
			break
		}
		if w.fencedElsewhere() {
			wildcards[w.Fence] = true
		}
	}
	group := slices.Clone(c.queue[:n])
	clear(c.queue[:n]) // so that what has been stored can be freed
	c.queue = c.queue[n:]
	return group
}

// store halves a batch that is rejected, so that one stale fence does not cost all the others a sync each.
func (c *committer) store(group []commit) {
	least := minBatch
	if host := c.conn.host(); len(group) >= minStagedBatch && host != nil && c.central.Load() && host.StageInMemory(streamName) == nil {
		least = minStagedBatch
	}
	switch half := len(group) / 2; {
	case len(group) >= least && c.storeAtomically(group):
	case half >= least:
		c.store(group[:half])
		c.store(group[half:])
	default:
		c.storeSingly(group)
	}
}

func (c *committer) storeSingly(group []commit) {
	sent, asked := time.Now(), make([]*question, len(group))
	for i, write := range group {
		asked[i] = c.conn.ask(write.msg(), answerTimeout)
	}
	for i, write := range group {
		seq, err := readAck(asked[i].answer(context.Background()))
		c.finish(write, sent, seq, err)
	}
}

func (c *committer) finish(write commit, sent time.Time, seq uint64, err error) {
	if err == nil && c.central.Load() {
		c.tail.add(write.write, seq, sent)
	}
	write.done(seq, err)
}

// storeAtomically reports false if the server rejected the batch. One stale fence is enough for
// that, and the server does not say whose it was.
func (c *committer) storeAtomically(group []commit) bool {
	sent, id := time.Now(), []string{rand.Text()[:12]} // it is stored with every message
	batched := func(i int) nats.Msg {
		msg := group[i].msg()
		msg.Header["Nats-Batch-Id"], msg.Header["Nats-Batch-Sequence"] = id, []string{strconv.Itoa(i + 1)}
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
		c.finish(write, sent, last-uint64(len(group)-1-i), err) // a batch is stored without gaps
	}
	return true
}

// An ack is JetStream's answer to a write.
type ack struct {
	Seq   uint64              `json:"seq,omitzero"`
	Error *jetstream.APIError `json:"error,omitzero"`
	// Unheard is the central committer's addition: no one subscribes to the write's events.
	Unheard bool `json:"unheard,omitzero"`
}

func readAck(msg *nats.Msg, err error) (uint64, error) {
	if err != nil {
		return 0, err
	}
	var a ack
	if err := json.Unmarshal(msg.Data, &a); err != nil {
		return 0, fmt.Errorf("read JetStream's answer: %w", err)
	}
	return a.result()
}

func (a ack) result() (uint64, error) {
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
