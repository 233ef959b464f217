package budget

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/telemetry"
)

const (
	// auditEvery is how soon a new period, or the lease of a lost worker, is noticed.
	auditEvery = time.Second
	// callPause gives the runs that were woken the time to take their part, before more are.
	callPause = 20 * time.Millisecond
	// callBatch is the most runs that are woken on one look at the account.
	callBatch = 512
)

// A line is this coordinator's part in waking a tenant's runs that wait for its budget.
type line struct {
	// due means that it is to be called again. calling is guarded by the books' mutex.
	due     atomic.Bool
	calling bool
}

// Start begins to lend to workers. The function that it returns keeps the books up to date until ctx
// ends, and then stops that too.
func (b *Books) Start(ctx context.Context) (keep func(), err error) {
	b.mu.Lock()
	b.running = ctx
	b.mu.Unlock()
	stopLending, err := b.sessions.Conn.ServeLeases(func(req bus.LeaseRequest, reply func(bus.Grant)) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.spawn(req.Tenant, func(ctx context.Context) error { return b.lend(ctx, req, reply) })
	})
	if err != nil {
		return nil, err
	}
	return func() {
		for ticks := time.Tick(auditEvery); ctx.Err() == nil; {
			if err := b.audit(ctx); err != nil && ctx.Err() == nil {
				b.log.Warn("could not count usage, and will try again", "error", err)
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
		stopLending()
		b.mu.Lock()
		b.running = nil
		b.mu.Unlock()
		b.tasks.Wait()
	}, nil
}

// spawn needs the mutex. It reports false if the books are not running.
func (b *Books) spawn(tenant string, task func(context.Context) error) bool {
	ctx := b.running
	if ctx != nil {
		b.tasks.Go(func() {
			if err := task(ctx); err != nil && ctx.Err() == nil {
				b.log.Warn("could not look after a budget, and will try again", telemetry.LogTenant, tenant, "error", err)
			}
		})
	}
	return ctx != nil
}

func (b *Books) audit(ctx context.Context) error {
	if err := b.CatchUp(ctx); err != nil {
		return err
	}
	b.mu.Lock()
	tenants := slices.Collect(maps.Keys(b.lines))
	b.mu.Unlock()
	for _, tenant := range tenants {
		b.callLine(tenant)
	}
	return b.saveBookmark(ctx)
}

func (b *Books) lend(ctx context.Context, req bus.LeaseRequest, reply func(bus.Grant)) error {
	ctx, cancel := context.WithTimeout(ctx, leasePatience)
	defer cancel()
	if err := b.CatchUp(ctx); err != nil {
		return err
	}
	var grant bus.Grant
	open := b.openCalls(req.Tenant)
	a, err := b.account(req.Tenant).Update(ctx, func(a *account) (changed bool) {
		turned := a.turn(time.Now())
		grant, changed = a.lend(req, open)
		return changed || turned
	})
	if err != nil {
		return err
	}
	if reply(grant); !a.Terms.Budget.Exhausted(a.committed(open)) {
		b.callLine(req.Tenant)
	}
	return nil
}

// callLine sees to it that as many of a tenant's waiting runs are woken as its budget has room for.
func (b *Books) callLine(tenant string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := cmp.Or(b.lines[tenant], new(line))
	b.lines[tenant] = l
	if l.due.Store(true); l.calling {
		return
	}
	l.calling = b.spawn(tenant, func(ctx context.Context) (err error) {
		for again := true; again; {
			l.due.Store(false)
			var more bool
			if more, err = b.wake(ctx, tenant); err == nil {
				time.Sleep(callPause)
			}
			b.mu.Lock()
			again = err == nil && (more || l.due.Load())
			l.calling = again
			b.mu.Unlock()
		}
		return err
	})
}

// wake calls runs from the head of the line, and reports whether there may be room for more. They
// leave the line only once they have a wake-up, so a crash causes a repeat and never a loss.
func (b *Books) wake(ctx context.Context, tenant string) (more bool, err error) {
	b.mu.Lock()
	counted, open := b.counted, b.open[tenant]
	b.mu.Unlock()
	a, err := b.account(tenant).Update(ctx, func(a *account) bool {
		turned := a.turn(time.Now())
		return a.reclaim(func(worker string) bool { return b.lost(worker, counted) }) || turned
	})
	if err != nil {
		return false, err
	}
	limit, committed := a.Terms.Budget, a.committed(open)
	called, err := b.affordable(ctx, tenant, limit, committed)
	if err != nil || len(called) == 0 {
		return false, err
	}
	woken, err := iter.Mapper[*bus.Waiter, bool]{MaxGoroutines: 4 * readsAtOnce}.MapErr(called, func(w **bus.Waiter) (bool, error) {
		return b.sessions.Recall(ctx, tenant, (*w).RunID)
	})
	if err != nil {
		return false, err
	}
	return len(called) == callBatch || slices.Contains(woken, false), b.sessions.Store.LeaveLine(ctx, tenant, called[len(called)-1])
}

func (b *Books) affordable(ctx context.Context, tenant string, limit, committed flow.Budget) (waiters []*bus.Waiter, err error) {
	if limit.Exhausted(committed) {
		return nil, nil
	}
	for waiter, err := range b.sessions.Store.Line(ctx, tenant) {
		if err != nil {
			return nil, err
		}
		waiters, committed = append(waiters, waiter), committed.Plus(waiter.Need)
		if len(waiters) == callBatch || limit.Exhausted(committed) {
			break
		}
	}
	return waiters, nil
}
