package coordinator

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	// maxInFlight is how many submits may be on their way to the store. Later ones wait their turn,
	// unless no place has come free for stallAfter.
	maxInFlight = 4096
	stallAfter  = 2 * time.Second
	// runOverhead is about what a run stores beside its input.
	runOverhead = 4 << 10
	// recountEvery is how often a full queue is looked at again for the sake of a submit.
	recountEvery = 20 * time.Millisecond
)

// intake decides whether there is room for more work. It goes by the last survey of the store and
// by what it has let in since, so it costs a submit no read until a limit is near.
type intake struct {
	places  chan struct{}
	stalled atomic.Bool
	// pace is a pause before each submit, while runs expire more slowly than they come.
	pace atomic.Int64
	// opened is closed after the first survey, so that a restart is no way past a limit.
	opened chan struct{}
	open   func()

	mu      sync.Mutex
	tenants map[string]*queue
	// tightest is the limit that leaves the least, if there is any. Its Used has what queued runs will add.
	tightest *bus.Room
	bytes    tally
}

// A tally counts what was let in and what of that has been stored. A survey is sure to include only
// what had been stored when it began.
type tally struct{ admitted, stored, surveyed int64 }

func (t tally) unseen() int64 { return t.admitted - t.surveyed }

type queue struct {
	backlog bus.Backlog
	counted time.Time
	runs    tally
	// sizes adds up the requests since the queue was last empty, for their mean.
	sizes struct{ bytes, count int64 }
}

func newIntake() *intake {
	in := &intake{places: make(chan struct{}, maxInFlight), opened: make(chan struct{}), tenants: map[string]*queue{}}
	in.open = sync.OnceFunc(func() { close(in.opened) })
	return in
}

// enter waits for a place among the submits in flight. If it gets one, the caller must leave.
func (in *intake) enter(ctx context.Context) error {
	select {
	case <-in.opened:
	case <-ctx.Done():
		return errStopping
	}
	time.Sleep(time.Duration(in.pace.Load()))
	select {
	case in.places <- struct{}{}:
		in.stalled.Store(false)
		return nil
	default:
	}
	if !in.stalled.Load() {
		select {
		case in.places <- struct{}{}:
			return nil
		case <-time.After(stallAfter):
			in.stalled.Store(true)
		case <-ctx.Done():
			return errStopping
		}
	}
	return flow.Errorf(flow.CodeQueueFull, "%d submits are waiting for the store already", maxInFlight)
}

func (in *intake) leave() { <-in.places }

func (in *intake) queueOf(tenant string) *queue {
	if in.tenants[tenant] == nil {
		in.tenants[tenant] = &queue{}
	}
	return in.tenants[tenant]
}

// takeBytes counts bytes that are about to be written, provided that there is room for needed.
func (in *intake) takeBytes(bytes, needed int64) (stored func(), err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if room := in.tightest; room != nil && in.bytes.unseen()+needed > spare(*room) {
		return nil, flow.Errorf(flow.CodeQueueFull, "the store is nearly full: with the work already accepted, this would pass 90%% of %s, %d bytes",
			room.Of, room.Limit)
	}
	in.bytes.admitted += bytes
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.bytes.stored += bytes
	}, nil
}

// spare leaves a tenth of every limit to the runs under way. A server whose disk fills up stops altogether.
func spare(room bus.Room) int64 { return room.Limit - room.Limit/10 - room.Used }

// takeRun counts a run whose request has size bytes. The caller must call stored, whatever becomes of it.
func (in *intake) takeRun(ctx context.Context, store *bus.Store, tenant string, size int64, depth int) (stored func(), err error) {
	cost := 2*size + runOverhead // the journal has the input again
	storedBytes, err := in.takeBytes(cost, cost)
	if err != nil {
		return nil, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	q := in.queueOf(tenant)
	full := func() bool { return q.backlog.Runs+q.runs.unseen() >= int64(depth) }
	if full() && (q.runs.stored > q.runs.surveyed || time.Since(q.counted) > recountEvery) {
		in.recount(ctx, store, q)
	}
	if full() {
		in.bytes.admitted -= cost
		return nil, flow.Errorf(flow.CodeQueueFull, "the tenant has %d runs waiting for a worker, which is limits.queue_depth", depth)
	}
	q.runs.admitted++
	q.sizes.bytes, q.sizes.count = q.sizes.bytes+size, q.sizes.count+1
	return func() {
		storedBytes()
		in.mu.Lock()
		defer in.mu.Unlock()
		q.runs.stored++
	}, nil
}

// recount keeps runs that workers have taken since the survey from counting against a submit. It
// lets go of the mutex while it waits.
func (in *intake) recount(ctx context.Context, store *bus.Store, q *queue) {
	if time.Now().Before(q.counted) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	backlog, stored := q.backlog, q.runs.stored
	in.mu.Unlock()
	backlog, err := store.Recount(ctx, backlog)
	in.mu.Lock()
	if q.counted = time.Now(); err != nil {
		q.counted = q.counted.Add(stallAfter) // so that refusals stay quick while the store is away
		return
	}
	q.backlog, q.runs.surveyed = backlog, stored
}

// survey brings the counts up to date from what look finds in the store.
func (in *intake) survey(look func() (map[string]bus.Backlog, []bus.Room, error)) error {
	defer in.open()
	in.mu.Lock()
	bytes, runs := in.bytes.stored, map[string]int64{}
	for tenant, q := range in.tenants {
		runs[tenant] = q.runs.stored
	}
	in.mu.Unlock()
	backlogs, rooms, err := look()
	if err != nil {
		return err
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	var owed int64
	for tenant, backlog := range backlogs {
		q := in.queueOf(tenant)
		q.backlog, q.counted, q.runs.surveyed = backlog, time.Now(), runs[tenant]
		owed += backlog.Runs * (q.sizes.bytes/max(q.sizes.count, 1) + runOverhead)
		if backlog.Runs+q.runs.unseen() == 0 {
			q.sizes.bytes, q.sizes.count = 0, 0
		}
	}
	in.tightest, in.bytes.surveyed = nil, bytes
	for _, room := range rooms {
		if room.Used += owed; in.tightest == nil || spare(room) < spare(*in.tightest) {
			in.tightest = &room
		}
	}
	return nil
}

// knownTenants returns those that have a queue, even if they have left the config.
func (in *intake) knownTenants() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Collect(maps.Keys(in.tenants))
}
