package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	pingEvery = 125 * time.Millisecond
	// missesToDie pings in a row must find no responder. That leaves a worker whose NATS node was
	// lost the time to reach another.
	missesToDie = 4
	// rememberDead outlasts ackWait, after which nobody asks any more.
	rememberDead = 2 * ackWait
)

// A Monitor notices that a worker has died, and requeues its wake-ups at once. JetStream would wait
// out their ackWait, which remains the way for a worker that is frozen or cut off.
type Monitor struct {
	store    *Store
	watchers sync.WaitGroup

	mu      sync.Mutex
	workers map[string]*watched
	dead    map[string]time.Time
	// delivered is the highest sequence of each queue that any worker has reported.
	delivered map[queue]uint64
	stopped   bool
	started   time.Time
}

type watched struct {
	report report
	heard  time.Time
	// accounted is how far each queue had been delivered before report was made. If the worker holds
	// a wake-up that is not in the report, it lies above. accountedNext will serve the next report.
	accounted, accountedNext map[queue]uint64
}

// NewMonitor returns a monitor of the store's workers.
func (s *Store) NewMonitor() *Monitor {
	return &Monitor{store: s, workers: map[string]*watched{}, dead: map[string]time.Time{}, delivered: map[queue]uint64{}, started: time.Now()}
}

// Start watches the workers until ctx ends. The function that it returns waits for that.
func (m *Monitor) Start(ctx context.Context) (wait func(), err error) {
	nc := m.store.conn.nc
	reports, err := nc.Subscribe(reportSubject, func(msg *nats.Msg) {
		if r := (report{}); codec.Unpack(msg.Data, &r) == nil {
			m.heard(ctx, r)
		}
	})
	if err != nil {
		return nil, err
	}
	questions, err := nc.QueueSubscribe(goneSubject, "coordinators", func(msg *nats.Msg) {
		_ = msg.Respond(m.confirmGone(msg.Data)) // no answer only makes the asker wait longer
	})
	if err != nil {
		return nil, err
	}
	return func() {
		<-ctx.Done()
		unsubscribe(reports)
		unsubscribe(questions)
		m.mu.Lock()
		m.stopped = true
		m.mu.Unlock()
		m.watchers.Wait()
	}, nil
}

func (m *Monitor) heard(ctx context.Context, r report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped {
		return
	}
	w := m.workers[r.Worker]
	if w == nil {
		w = &watched{accountedNext: maps.Clone(m.delivered)}
		m.workers[r.Worker] = w
		delete(m.dead, r.Worker)
		m.watchers.Go(func() { m.watch(ctx, r.Worker) })
	}
	for q, seen := range r.Queues {
		m.delivered[q] = max(m.delivered[q], seen.Latest)
	}
	w.report, w.heard = r, time.Now()
	w.accounted, w.accountedNext = w.accountedNext, maps.Clone(m.delivered)
}

func (m *Monitor) confirmGone(worker []byte) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, gone := m.dead[string(worker)]; gone {
		return worker
	}
	return nil
}

// Lost reports whether, at a given time, a worker had died or had been silent for so long that its
// runs are taken from it.
func (m *Monitor) Lost(worker string, at time.Time) bool {
	link := m.store.conn.currentLink()
	m.mu.Lock()
	defer m.mu.Unlock()
	if died, ok := m.dead[worker]; ok {
		return died.Before(at)
	}
	if w := m.workers[worker]; w != nil && at.Sub(w.heard) < ackWait {
		return false
	}
	return link.isUp() && at.Sub(link.since) > patience && at.Sub(m.started) > ackWait
}

// watch pings one worker until it dies.
func (m *Monitor) watch(ctx context.Context, worker string) {
	conn := m.store.conn
	for misses := 0; misses < missesToDie; {
		if conn.sleep(ctx, pingEvery) != nil {
			return
		}
		link, err := conn.awaitLink(ctx)
		if err != nil {
			return
		}
		// A ping that is on its way when the worker dies gets no answer at all, and must not hold up the next.
		pinging, cancel := context.WithTimeout(ctx, pingEvery)
		_, err = conn.Ask(pinging, worker, Question{})
		cancel()
		if errors.Is(err, nats.ErrNoResponders) && m.hadTimeToReturn(worker, link) {
			misses++
		} else {
			misses = 0
		}
	}
	if err := m.store.requeue(ctx, m.bury(worker)); err != nil && ctx.Err() == nil {
		conn.log.Warn("a lost worker's runs will wait for their timeout", "worker", worker, "error", err)
	}
}

// hadTimeToReturn keeps a restart of the broker from looking like the death of every worker.
func (m *Monitor) hadTimeToReturn(worker string, l *link) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.workers[worker].heard.After(l.since) || time.Since(l.since) > patience
}

// bury records a worker's death and returns what it may have held.
func (m *Monitor) bury(worker string) orphans {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.workers[worker]
	delete(m.workers, worker)
	maps.DeleteFunc(m.dead, func(_ string, died time.Time) bool { return time.Since(died) > rememberDead })
	m.dead[worker] = time.Now()
	m.store.conn.log.Info("a worker has gone", "worker", worker)

	left := orphans{report: w.report, accounted: w.accounted, taken: map[uint64]bool{}}
	for _, other := range m.workers {
		for _, seen := range other.report.Queues {
			for _, seq := range seen.Held {
				left.taken[seq] = true
			}
		}
	}
	return left
}

// Workers returns what each worker that answers says of itself.
func (m *Monitor) Workers(ctx context.Context) []flow.WorkerInfo {
	m.mu.Lock()
	ids := slices.Collect(maps.Keys(m.workers))
	m.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	workers := iter.Mapper[string, flow.WorkerInfo]{MaxGoroutines: len(ids)}.Map(ids, func(id *string) flow.WorkerInfo {
		answer, _ := m.store.conn.Ask(ctx, *id, Question{}) // a silent worker is left out
		return answer.Worker
	})
	workers = slices.DeleteFunc(workers, func(w flow.WorkerInfo) bool { return w.ID == "" })
	slices.SortFunc(workers, func(a, b flow.WorkerInfo) int { return strings.Compare(a.ID, b.ID) })
	return workers
}
