package bus

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/flow"
)

const (
	// ackWait is how long a silent worker keeps its wake-ups.
	ackWait        = 15 * time.Second
	heartbeatEvery = 3 * time.Second
)

// SignalPool is the pool whose one queue carries every tenant's signals, so that a cancel never
// waits behind a backlog. No flow can name it.
const SignalPool = "~signals"

// A queue is a JetStream consumer, named <pool>~<tenant>. Beside it, <pool>~<tenant>~resume carries the
// runs that have waited for something, which must not wait for the backlog again.
type queue string

const resumeSuffix = "~resume"

func queueOf(pool, tenant string) queue { return queue(pool + "~" + tenant) }

// subjects returns the subjects of the queue's wake-ups.
func (q queue) subjects() []string {
	if q == queueOf(SignalPool, "") {
		return []string{signalPrefix + ">"}
	}
	pool, tenant, _ := strings.Cut(string(q), "~")
	if tenant, resumes := strings.CutSuffix(tenant, resumeSuffix); resumes {
		return []string{resumeSubject(tenant, "*", pool)}
	}
	return []string{runSubject(tenant, "*", pool), wakeSubject(tenant, "*", pool)}
}

// CreateQueues makes sure that each tenant has its queues in each pool.
func (s *Store) CreateQueues(ctx context.Context, tenants map[string]flow.Tenant, pools []string) error {
	maxConcurrent := map[queue]int{queueOf(SignalPool, ""): 0}
	for _, pool := range pools {
		for name, tenant := range tenants {
			maxConcurrent[queueOf(pool, name)], maxConcurrent[queueOf(pool, name)+resumeSuffix] = tenant.MaxConcurrent, 0
		}
	}
	for q, limit := range maxConcurrent {
		err := s.manage(ctx, func(ctx context.Context) error {
			_, err := s.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
				Durable:        string(q),
				FilterSubjects: q.subjects(),
				AckPolicy:      jetstream.AckExplicitPolicy,
				AckWait:        ackWait,
				// The journal counts crashes. A limit here would strand a run with no outcome.
				MaxDeliver: -1,
				// Otherwise only slots bound the work in flight.
				MaxAckPending: cmp.Or(limit, -1),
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
