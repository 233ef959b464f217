package bus

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ackWait is how long a silent worker keeps its wake-ups.
	ackWait        = 15 * time.Second
	heartbeatEvery = 3 * time.Second
)

// SignalPool is the pool whose one queue carries every tenant's signals, so that a cancel never
// waits behind a backlog. No flow can name it.
const SignalPool = "~signals"

// A queue is a JetStream consumer, named <pool>~<tenant>.
type queue string

func queueOf(pool, tenant string) queue { return queue(pool + "~" + tenant) }

// subjects returns the subjects of the queue's wake-ups.
func (q queue) subjects() []string {
	if q == queueOf(SignalPool, "") {
		return []string{signalPrefix + ">"}
	}
	pool, tenant, _ := strings.Cut(string(q), "~")
	return []string{runSubject(tenant, "*", pool), wakeSubject(tenant, "*", pool)}
}

func (s *Store) createQueues(ctx context.Context, cfg StoreConfig) error {
	queues := []queue{queueOf(SignalPool, "")}
	for _, pool := range cfg.Pools {
		for _, tenant := range cfg.Tenants {
			queues = append(queues, queueOf(pool, tenant))
		}
	}
	for _, q := range queues {
		err := s.manage(ctx, func(ctx context.Context) error {
			_, err := s.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
				Durable:        string(q),
				FilterSubjects: q.subjects(),
				AckPolicy:      jetstream.AckExplicitPolicy,
				AckWait:        ackWait,
				// The journal counts crashes. A limit here would strand a run with no outcome.
				MaxDeliver: -1,
				// Slots bound the work in flight.
				MaxAckPending: -1,
				MaxWaiting:    1 << 16,
			})
			return err
		})
		if err != nil {
			return fmt.Errorf("create the queue %s: %w", q, err)
		}
	}
	return s.conn.nc.Publish(queuesSubject, nil)
}

// queues lists the queues of a pool.
func (s *Store) queues(ctx context.Context, pool string) (queues []queue, err error) {
	err = s.manage(ctx, func(ctx context.Context) error {
		queues = nil
		names := s.stream.ConsumerNames(ctx)
		for name := range names.Name() {
			if strings.HasPrefix(name, string(queueOf(pool, ""))) {
				queues = append(queues, queue(name))
			}
		}
		return names.Err()
	})
	return queues, err
}
