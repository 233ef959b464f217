package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/bus/codec"
)

// relayPause lets a busy process's writes share a message, which costs about as much as storing one.
const relayPause = 500 * time.Microsecond

// Relay makes this store's committer serve the other processes, which send it their writes if the
// server is named [EmbeddedServerName]. It answers for each just as JetStream would.
func (s *Store) Relay() error {
	s.committer.central.Store(true)
	sub, err := s.conn.nc.Subscribe(relaySubject, s.committer.serve)
	if err != nil {
		return err
	}
	// The handler only queues, and a write that was dropped would cost its run a timeout.
	return sub.SetPendingLimits(-1, -1)
}

func (c *committer) serve(request *nats.Msg) {
	var writes []write
	if err := codec.Unpack(request.Data, &writes); err != nil {
		c.conn.log.Error("ignored writes that cannot be decoded", "error", err)
		return
	}
	acks, left := make([]ack, len(writes)), len(writes)
	group := make([]commit, len(writes))
	for i := range writes {
		group[i] = commit{&writes[i], func(seq uint64, err error) {
			if acks[i].Seq = seq; err != nil && !errors.As(err, &acks[i].Error) {
				acks[i].Error = &jetstream.APIError{Code: http.StatusServiceUnavailable, Description: err.Error()}
			}
			if left--; left == 0 {
				c.markUnheard(writes, acks)
				data, _ := codec.Pack(acks)
				_ = request.Respond(data) // a writer that hears nothing sends again
			}
		}}
	}
	c.submit(group...)
}

// markUnheard must follow the storing, so that whoever subscribes too late finds the events in the store.
func (c *committer) markUnheard(writes []write, acks []ack) {
	if host := c.conn.host(); host != nil {
		for i := range writes {
			acks[i].Unheard = writes[i].Events != "" && !host.Subscribed(writes[i].Events)
		}
	}
}

// relays reports whether another process commits for this one.
func (c *committer) relays() bool {
	return !c.central.Load() && c.conn.embedded()
}

// relay sends a group to the central committer, and does not wait for the answer.
func (c *committer) relay(group []commit) {
	writes := make([]*write, len(group))
	for i := range group {
		writes[i] = group[i].write
	}
	data, _ := codec.Pack(writes) // it cannot fail for these types
	asked := c.conn.ask(nats.Msg{Subject: relaySubject, Data: data}, answerTimeout)
	go func() {
		acks, err := readAcks(asked, len(group))
		for i := range group {
			if err != nil {
				group[i].done(0, err)
			} else {
				group[i].unheard.Store(acks[i].Unheard)
				group[i].done(acks[i].result())
			}
		}
	}()
}

func readAcks(asked *question, count int) (acks []ack, err error) {
	reply, err := asked.answer(context.Background())
	if err != nil {
		return nil, err
	}
	if err := codec.Unpack(reply.Data, &acks); err != nil {
		return nil, fmt.Errorf("read the coordinator's answer: %w", err)
	}
	if len(acks) != count {
		return nil, fmt.Errorf("the coordinator answered for %d writes of %d", len(acks), count)
	}
	return acks, nil
}
