package throttle

import (
	"container/list"
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/runtimes"
)

// Throttles hold one worker's shares. They do nothing for a provider until it is called.
type Throttles struct {
	conn    *bus.Conn
	store   *bus.Store
	worker  string
	log     *slog.Logger
	open    context.Context
	close   context.CancelFunc
	members sync.WaitGroup

	mu    sync.Mutex
	byTab map[bus.CellName]*throttle
}

// New returns the throttles of the worker with that id.
func New(conn *bus.Conn, store *bus.Store, worker string, log *slog.Logger) (*Throttles, error) {
	ts := &Throttles{conn: conn, store: store, worker: worker, log: log, byTab: map[bus.CellName]*throttle{}}
	ts.open, ts.close = context.WithCancel(context.Background())
	return ts, conn.WatchCells(func(name bus.CellName) {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		if t := ts.byTab[name]; t != nil {
			t.reviewSoon()
		}
	})
}

// Close is for when every call has left. The other workers strike this one off, as they would after a crash.
func (ts *Throttles) Close() {
	ts.close()
	ts.members.Wait()
}

// Enter queues a call that is expected to use so many tokens. It may start once admitted is closed.
// leave must be called whether it does or not. The latest call's limits hold for all.
func (ts *Throttles) Enter(provider string, limits runtimes.Limits, tokens int) (admitted <-chan struct{}, leave func(tokens int)) {
	name := bus.LimitCell(provider)
	ts.mu.Lock()
	t := ts.byTab[name]
	if t == nil {
		t = &throttle{owner: ts, tab: bus.Cell[tab]{Store: ts.store, Name: name}, changed: make(chan struct{}, 1)}
		t.timer = time.AfterFunc(math.MaxInt64, t.tick)
		ts.byTab[name] = t
	}
	ts.mu.Unlock()
	c := &call{tokens: tokens, admitted: make(chan struct{})}
	t.enter(c, limits)
	return c.admitted, func(used int) { t.leave(c, used) }
}

// A throttle admits one worker's calls to one provider, in the order in which they came.
type throttle struct {
	owner *Throttles
	tab   bus.Cell[tab]
	// changed is nudged when the worker's share should be reviewed.
	changed chan struct{}
	timer   *time.Timer

	mu       sync.Mutex
	limits   runtimes.Limits
	waiting  list.List
	underWay int
	// allowed is how many calls may be under way before no more start, and held how many the roster has for this worker.
	allowed, held int
	credit        credit
	// attending means that a goroutine looks after the worker's place on the roster.
	attending, crowded bool
	served, used       time.Time
}

type call struct {
	tokens   int
	admitted chan struct{}
	// place is nil once the call has been admitted.
	place *list.Element
}

func (t *throttle) enter(c *call, limits runtimes.Limits) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.place = t.waiting.PushBack(c)
	if limits != t.limits {
		t.limits, t.allowed, t.credit = limits, 0, credit{}
		t.reviewSoon()
	}
	if !t.attending {
		t.attending = true
		t.reviewSoon()
		t.owner.members.Go(t.attend)
	}
	t.admit()
}

func (t *throttle) leave(c *call, tokens int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.place != nil {
		t.waiting.Remove(c.place)
	} else {
		t.underWay--
		t.credit.tokens += c.tokens - tokens
	}
	if t.used = time.Now(); t.crowded || t.held > t.allowed {
		t.reviewSoon()
	}
	t.admit()
}

func (t *throttle) tick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.admit()
}

// admit needs the mutex.
func (t *throttle) admit() {
	for t.waiting.Len() > 0 && t.underWay < t.allowed {
		c, now := t.waiting.Front().Value.(*call), time.Now()
		if wait := t.credit.from.Sub(now); wait > 0 {
			t.timer.Reset(wait)
			return
		}
		if requests, tokens := t.lack(c, now); requests+tokens > 0 {
			t.reviewSoon()
			return
		}
		t.credit = t.credit.plus(credit{requests: -1, tokens: -c.tokens})
		t.waiting.Remove(c.place)
		c.place, t.served = nil, now
		t.underWay++
		if close(c.admitted); t.crowded {
			t.reviewSoon()
		}
	}
}

func (t *throttle) reviewSoon() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}
