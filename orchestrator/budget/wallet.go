package budget

import (
	"context"
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
)

const (
	renewEvery = time.Second
	// leaseLife is how long a lease is trusted without a renewal. It is well under the silence after
	// which a coordinator takes it back.
	leaseLife = 5 * time.Second
	// leasePatience is how long calls wait for an answer, before their runs wait in line instead.
	leasePatience = 5 * time.Second
	// keepFree is how long after its last call a worker keeps a block.
	keepFree = 10 * time.Second
	// limitLife is how long a limit is trusted when no notice says that it has changed.
	limitLife = 5 * time.Second
)

// A stamp says how long something that was learnt from the fleet may be relied on.
type stamp struct {
	expires time.Time
	// interrupted is closed if the link has gone down since.
	interrupted <-chan struct{}
}

func (s stamp) valid() bool {
	select {
	case <-s.interrupted:
		return false
	default:
		return time.Now().Before(s.expires)
	}
}

// A wallet is one worker's lease on one tenant's budget.
type wallet struct {
	owner  *Wallets
	tenant string
	// changed is nudged when the lease should be renewed at once.
	changed chan struct{}
	// reading makes calls share one read of the limit.
	reading sync.Mutex

	mu      sync.Mutex
	limit   flow.Budget
	read    stamp
	notices int

	free     flow.Budget
	scarce   bool
	renewed  stamp
	holds    map[*hold]struct{}
	asking   []*hold
	usual    flow.Budget
	used     time.Time
	requests uint64
	renewing bool
}

// A hold is the part of a lease that is set aside for one call.
type hold struct {
	amount  flow.Budget
	granted bool
	// answered is closed once granted is final.
	answered chan struct{}
}

func (w *wallet) stamp(life time.Duration) stamp {
	return stamp{time.Now().Add(life), w.owner.conn.Interrupted()}
}

func (w *wallet) currentLimit(ctx context.Context) (flow.Budget, error) {
	w.reading.Lock()
	defer w.reading.Unlock()
	w.mu.Lock()
	limit, valid, notices := w.limit, w.read.valid(), w.notices
	w.mu.Unlock()
	if valid {
		return limit, nil
	}
	read := w.stamp(limitLife)
	a, err := bus.Cell[account]{Store: w.owner.store, Name: bus.AccountCell(w.tenant)}.Read(ctx)
	if err != nil {
		return limit, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if a.Terms.Budget != w.limit { // the block was cut from another budget
		w.limit, w.free, w.scarce = a.Terms.Budget, flow.Budget{}, true
	}
	if w.notices == notices {
		w.read = read
	}
	return w.limit, nil
}

func (w *wallet) limitChanged() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read = stamp{}
	w.notices++
}

// take returns a hold that has been answered if there is enough free, and otherwise will be.
func (w *wallet) take(need flow.Budget) *hold {
	w.mu.Lock()
	defer w.mu.Unlock()
	h := &hold{amount: w.limit.Counted(need), answered: make(chan struct{})}
	w.holds[h], w.usual, w.used = struct{}{}, h.amount, time.Now()
	if h.granted = w.renewing && !w.scarce && w.renewed.valid() && w.free.Covers(h.amount); h.granted {
		w.free = w.free.Minus(h.amount)
		close(h.answered)
		return h
	}
	w.asking = append(w.asking, h)
	if w.renewSoon(); !w.renewing {
		w.renewing = true
		w.owner.renewals.Go(w.keepRenewing)
	}
	return h
}

// settle makes a hold what its call has really used.
func (w *wallet) settle(h *hold, used flow.Budget) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if used = w.limit.Counted(used); !w.scarce {
		w.free = w.free.Plus(h.amount).Beyond(used)
	}
	if !h.amount.Covers(used) {
		w.renewSoon()
	}
	h.amount = used
}

func (w *wallet) release(h *hold) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.holds, h); w.scarce && h.granted {
		w.renewSoon()
	}
}

func (w *wallet) renewSoon() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// keepRenewing goes on until the lease has been given back.
func (w *wallet) keepRenewing() {
	for ctx := w.owner.open; ; {
		select {
		case <-w.changed:
		case <-time.After(renewEvery):
		case <-ctx.Done():
			return
		}
		renewed := w.stamp(leaseLife)
		req, asked := w.request()
		waiting, cancel := context.WithTimeout(ctx, leasePatience)
		grant, err := w.owner.conn.Lease(waiting, req)
		if cancel(); err != nil {
			grant, renewed = bus.Grant{Scarce: true}, stamp{}
		}
		if idle := w.receive(req, asked, grant, renewed); idle {
			return
		}
	}
}

func (w *wallet) request() (req bus.LeaseRequest, asked []*hold) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.used) > keepFree {
		w.usual, w.free = flow.Budget{}, flow.Budget{}
	}
	if !w.renewed.valid() {
		w.free, w.scarce = flow.Budget{}, true
	}
	w.requests++
	req = bus.LeaseRequest{Tenant: w.tenant, Worker: w.owner.worker, Number: w.requests, Free: w.free, Usual: w.usual}
	for h := range w.holds {
		if h.granted {
			req.Held = req.Held.Plus(h.amount)
		}
	}
	asked, w.asking = w.asking, nil
	for _, h := range asked {
		req.Needs = append(req.Needs, h.amount)
	}
	return req, asked
}

func (w *wallet) receive(req bus.LeaseRequest, asked []*hold, grant bus.Grant, renewed stamp) (idle bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, h := range asked {
		h.granted = i < grant.Calls && renewed.valid()
		close(h.answered)
	}
	w.free, w.scarce, w.renewed = w.free.Plus(grant.Extra), grant.Scarce, renewed
	if w.scarce {
		if w.free = (flow.Budget{}); req.Free != w.free {
			w.renewSoon()
		}
	}
	returned := renewed.valid() && grant.Calls == 0 && req.Held.Plus(req.Free).Plus(grant.Extra) == flow.Budget{}
	w.renewing = !returned || len(w.holds)+len(w.asking) > 0
	return !w.renewing
}
