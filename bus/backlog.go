package bus

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/flow"
)

// AllTenants asks [Store.Workload] for every tenant's.
const AllTenants = ""

// queuesAtOnce bounds the questions that a look at the backlog has out to the server.
const queuesAtOnce = 8

// Workload returns a tenant's work in each pool, in the order of pools and then tenants. It goes by
// the queues, not by the config, so it includes a pool that is no longer named and still has runs.
func (s *Store) Workload(ctx context.Context, tenant string) (backlogs []flow.Backlog, err error) {
	var queues []queue
	names := s.stream.ConsumerNames(ctx)
	for name := range names.Name() {
		pool, owner := queue(name).split()
		if pool != "" && owner != "" && (tenant == AllTenants || owner == tenant) {
			queues = append(queues, queue(name))
		}
	}
	if err := names.Err(); err != nil {
		return nil, err
	}
	parts, err := iter.Mapper[queue, flow.Backlog]{MaxGoroutines: queuesAtOnce}.MapErr(queues, func(q *queue) (flow.Backlog, error) {
		return s.backlog(ctx, *q)
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	order := func(a, b flow.Backlog) int {
		return cmp.Or(strings.Compare(a.Pool, b.Pool), strings.Compare(a.Tenant, b.Tenant))
	}
	slices.SortFunc(parts, order)
	for _, part := range parts {
		if last := len(backlogs) - 1; last >= 0 && order(backlogs[last], part) == 0 {
			backlogs[last] = backlogs[last].Plus(part)
		} else {
			backlogs = append(backlogs, part)
		}
	}
	return backlogs, nil
}

// split returns no pool for the queue of signals, and no tenant for a consumer that is not ours.
func (q queue) split() (pool, tenant string) {
	pool, tenant, _ = strings.Cut(string(q), "~")
	return pool, strings.TrimSuffix(tenant, resumeSuffix)
}

func (s *Store) backlog(ctx context.Context, q queue) (b flow.Backlog, err error) {
	consumer, err := s.stream.Consumer(ctx, string(q))
	if err != nil {
		return b, err
	}
	info := consumer.CachedInfo()
	b.Pool, b.Tenant = q.split()
	b.Queued, b.InFlight = int(info.NumPending), info.NumAckPending
	if b.Demand = b.Queued + b.InFlight; info.Config.MaxAckPending > 0 {
		b.Demand = min(b.Demand, max(info.Config.MaxAckPending, b.InFlight))
	}
	if b.Queued == 0 {
		return b, nil
	}
	for _, subject := range q.subjects() {
		oldest, err := s.stream.GetMsg(ctx, info.Delivered.Stream+1, jetstream.WithGetMsgSubject(subject))
		switch {
		case err == nil: // both times are the server's
			b.OldestMS = max(b.OldestMS, info.TimeStamp.Sub(oldest.Time).Milliseconds())
		case !errors.Is(err, jetstream.ErrMsgNotFound):
			return b, err
		}
	}
	return b, nil
}
