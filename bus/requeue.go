package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// orphans are the wake-ups of one queue that a dead worker may have held: those in its last report,
// and any delivered above after, unless they are known to be with others.
type orphans struct {
	queue  queue
	held   []uint64
	after  uint64
	others map[uint64]bool
}

// requeue has orphans delivered again. It may name too many: one that was acknowledged is ignored,
// and whoever gets one that is in use asks its holder first.
func (s *Store) requeue(ctx context.Context, all []orphans) error {
	for _, o := range all {
		var state *jetstream.ConsumerInfo
		err := s.manage(ctx, func(ctx context.Context) error {
			consumer, err := s.stream.Consumer(ctx, string(o.queue))
			if err == nil {
				state = consumer.CachedInfo()
			}
			return err
		})
		if err != nil {
			return err
		}
		if state.NumAckPending == 0 {
			continue
		}
		nak := func(seq uint64) {
			// The subject of a delivery's ack: stream, consumer, deliveries, both sequences, time, pending.
			s.conn.acknowledge(fmt.Sprintf("$JS.ACK.%s.%s.1.%d.%d.0.0", streamName, o.queue, seq, state.Delivered.Consumer), Requeue)
		}
		for _, seq := range o.held {
			nak(seq)
			o.others[seq] = true
		}
		for _, subject := range o.queue.subjects() {
			for m, err := range s.scan(ctx, subject, max(o.after, state.AckFloor.Stream), state.Delivered.Stream) {
				if err != nil {
					return err
				}
				if !o.others[m.seq] {
					nak(m.seq)
				}
			}
		}
	}
	return nil
}
