package bus

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// pullRound is short because a frozen worker's pulls stay open until it ends.
	pullRound = time.Second
	// pullGrace is how long a slot is kept free for a queue whose turn it is.
	pullGrace = 20 * time.Millisecond
)

// A Puller takes wake-ups from a pool's queues as its slots come free, and keeps them alive while
// they are handled.
type Puller struct {
	// OnDoubt, if set before Run, is called in a goroutine of its own for a wake-up that is being
	// handled and may have gone to someone else meanwhile.
	OnDoubt func(*Wakeup)

	store  *Store
	pool   string
	slots  int
	handle func(*Wakeup) Disposition
	inbox  string
	// redelivered is nudged when a wake-up comes that someone else had before.
	redelivered chan struct{}
	handlers    sync.WaitGroup

	mu       sync.Mutex
	credits  credits
	roundEnd time.Time
	held     map[uint64]*Wakeup
	stopped  bool
	// checking means that a check of the credits is due.
	checking bool
}

// NewPuller returns a puller that calls handle for each wake-up, in a goroutine of its own.
func (s *Store) NewPuller(pool string, slots int, handle func(*Wakeup) Disposition) *Puller {
	return &Puller{
		store: s, pool: pool, slots: slots, handle: handle,
		inbox:       s.conn.nc.NewInbox(),
		redelivered: make(chan struct{}, 1),
		held:        map[uint64]*Wakeup{},
	}
}

// Run pulls until ctx or the connection ends, and returns when every wake-up that it took has been handled.
func (p *Puller) Run(ctx context.Context) error {
	deliveries, err := p.store.conn.nc.Subscribe(p.inbox, p.deliver)
	if err != nil {
		return err
	}
	if err := deliveries.SetPendingLimits(-1, -1); err != nil { // the slots are the limit
		return err
	}
	handled := make(chan struct{})
	var background sync.WaitGroup
	background.Go(func() { p.keepAlive(handled) })
	ctx, stopWatching := context.WithCancel(ctx)
	background.Go(func() { p.watchQueues(ctx) })
	p.pullInRounds(ctx)
	stopWatching()

	p.mu.Lock()
	p.stopped = true
	p.mu.Unlock()
	// Unsubscribing ends the open pulls. Draining does that, and lets deliver hand back what is on its way.
	_ = deliveries.Drain()
	p.handlers.Wait()
	close(handled)
	background.Wait()
	return nil
}

// Busy returns the number of slots in use.
func (p *Puller) Busy() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.held)
}

func (p *Puller) pullInRounds(ctx context.Context) {
	for ctx.Err() == nil {
		link, err := p.store.conn.awaitLink(ctx)
		if err != nil {
			return
		}
		p.mu.Lock()
		p.roundEnd = time.Now().Add(pullRound)
		p.credits.newRound()
		p.pull()
		p.mu.Unlock()
		select {
		case <-time.After(pullRound):
		case <-link.down:
		case <-ctx.Done():
		}
	}
}

// pull asks for work for the free slots. The caller holds the mutex.
func (p *Puller) pull() {
	left := time.Until(p.roundEnd)
	if p.stopped || left <= 0 || !p.store.conn.Connected() {
		return
	}
	p.credits.spend(p.slots-len(p.held), func(q queue, n int) {
		request := fmt.Appendf(nil, `{"batch":%d,"expires":%d}`, n, left)
		// A pull that fails is made again in the next round.
		_ = p.store.conn.nc.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+streamName+"."+string(q), p.inbox, request)
	})
	if !p.checking && len(p.credits.lanes) > 1 && p.credits.expect() {
		p.checking = true
		time.AfterFunc(pullGrace, p.check)
	}
}

func (p *Puller) check() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.checking = false
	p.credits.check()
	p.pull()
}

func (p *Puller) deliver(msg *nats.Msg) {
	meta, err := msg.Metadata()
	if err != nil {
		return // a pull has lapsed or failed, which the next round makes good
	}
	w := &Wakeup{
		Tenant: token(msg.Subject, 2), RunID: token(msg.Subject, 3),
		Seq: meta.Sequence.Stream, Redelivered: meta.NumDelivered > 1,
		store: p.store, message: newMessage(msg.Subject, meta.Sequence.Stream, msg.Header, msg.Data),
		queue: queue(meta.Consumer), ackSubject: msg.Reply,
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	started := true
	switch same := p.held[w.Seq]; {
	case same != nil:
		same.ackSubject = w.ackSubject
		p.doubt(same)
	case p.stopped || len(p.held) == p.slots:
		started = false
		p.store.conn.acknowledge(w.ackSubject, Requeue)
	default:
		p.held[w.Seq] = w
		p.handlers.Go(func() { p.serve(w) })
		if w.Redelivered {
			nudge(p.redelivered)
		}
	}
	p.credits.received(w.queue, w.Seq, int(meta.NumPending), started)
	p.pull()
}

// serve frees the slot at once, but ends a wake-up only if what was read for it can be relied on.
func (p *Puller) serve(w *Wakeup) {
	reliable := p.store.Witness()
	d := p.handle(w)

	p.mu.Lock()
	delete(p.held, w.Seq)
	p.pull()
	p.mu.Unlock()

	if d == Ack && !reliable(context.Background()) {
		d = Later
	}
	p.store.conn.acknowledge(w.ackSubject, d)
}

// keepAlive sends all heartbeats in one burst, which costs a cluster far fewer syncs than a timer
// for each run would.
func (p *Puller) keepAlive(until <-chan struct{}) {
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for lastBeat, lastLink := time.Now(), p.store.conn.currentLink(); ; {
		select {
		case <-ticker.C:
		case <-until:
			return
		}
		link := p.store.conn.currentLink()
		if !link.isUp() {
			continue
		}
		wasAway := link != lastLink || time.Since(lastBeat) > 2*heartbeatEvery
		lastBeat, lastLink = time.Now(), link
		p.mu.Lock()
		for _, w := range p.held {
			if p.store.conn.acknowledge(w.ackSubject, inProgress); wasAway {
				p.doubt(w)
			}
		}
		p.mu.Unlock()
	}
}

// doubt needs the mutex, and a wake-up that is held.
func (p *Puller) doubt(w *Wakeup) {
	if p.OnDoubt != nil {
		p.handlers.Go(func() { p.OnDoubt(w) })
	}
}

// watchQueues finds the pool's queues, which coordinators add as tenants appear.
func (p *Puller) watchQueues(ctx context.Context) {
	conn := p.store.conn
	changed := make(chan *nats.Msg, 16)
	sub, err := conn.nc.ChanSubscribe(queuesSubject, changed)
	if err != nil {
		return // the connection is closed
	}
	defer unsubscribe(sub)
	for ctx.Err() == nil {
		interrupted := conn.Interrupted()
		queues, err := p.store.queues(ctx, p.pool)
		p.mu.Lock()
		p.credits.add(queues)
		p.pull()
		p.mu.Unlock()
		select {
		case <-changed:
		case <-interrupted:
		case <-time.After(10 * time.Second): // the notice is not stored, so it can be missed
			if len(queues) == 0 {
				conn.log.Warn("no flow uses this pool", "pool", p.pool, "error", err)
			}
		case <-ctx.Done():
		}
	}
}

// unsubscribe can fail only on a closed connection, where there is nothing left to end.
func unsubscribe(sub *nats.Subscription) { _ = sub.Unsubscribe() }
