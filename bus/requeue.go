package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// orphans are the wake-ups that a dead worker may have held: those in its last report, and any
// delivered above what is accounted for, unless they are known to be taken by others.
type orphans struct {
	report    report
	accounted map[queue]uint64
	taken     map[uint64]bool
}

// requeue has orphans delivered again. It may name too many: one that was acknowledged is ignored,
// and whoever gets one that is in use asks its holder first.
func (s *Store) requeue(ctx context.Context, o orphans) error {
	queues, err := s.queues(ctx, o.report.Pool) // the worker may have found more since it reported
	for i := 0; i < len(queues) && err == nil; i++ {
		err = s.requeueOn(ctx, queues[i], o)
	}
	return err
}

func (s *Store) requeueOn(ctx context.Context, q queue, o orphans) error {
	var state *jetstream.ConsumerInfo
	err := s.manage(ctx, func(ctx context.Context) error {
		consumer, err := s.stream.Consumer(ctx, string(q))
		if err == nil {
			state = consumer.CachedInfo()
		}
		return err
	})
	if err != nil || state.NumAckPending == 0 {
		return err
	}
	nak := func(seq uint64) {
		// The subject of a delivery's ack: stream, consumer, deliveries, both sequences, time, pending.
		s.conn.acknowledge(fmt.Sprintf("$JS.ACK.%s.%s.1.%d.%d.0.0", streamName, q, seq, state.Delivered.Consumer), Requeue)
		o.taken[seq] = true
	}
	for _, seq := range o.report.Queues[q].Held {
		nak(seq)
	}
	for _, subject := range q.subjects() {
		for m, err := range s.scan(ctx, subject, max(o.accounted[q], state.AckFloor.Stream), state.Delivered.Stream) {
			if err != nil {
				return err
			}
			if !o.taken[m.seq] {
				nak(m.seq)
			}
		}
	}
	return nil
}
