package throttle

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
)

const (
	reviewEvery = 500 * time.Millisecond
	// linger is how long a worker keeps its share after its last call, unless another must wait for it.
	linger = 2 * time.Second
)

// attend keeps the worker on the roster for as long as it has calls.
func (t *throttle) attend() {
	ctx, ticks := t.owner.open, time.Tick(reviewEvery)
	for others := roster(nil); ; {
		var absent string
		select {
		case <-t.changed:
		case <-ticks:
			// Each member looks for one other, so that the cost does not grow with the square of their number.
			if len(others) > 0 {
				if other := others[rand.N(len(others))].Worker; t.owner.conn.Absent(ctx, other) {
					absent = other
				}
			}
		case <-ctx.Done():
			return
		}
		r, left, err := t.review(ctx, absent)
		if others = r.others; left {
			return
		}
		if err != nil && ctx.Err() == nil {
			t.owner.log.Warn("could not share a provider's limits, and will try again", "error", err)
		}
	}
}

// A revision is what a worker makes of the tab.
type revision struct {
	others  roster
	allowed int
	drawn   credit
	leaves  bool
	// moved means that the others' shares may have changed, and changed that anything has.
	moved, changed bool
}

func (t *throttle) review(ctx context.Context, absent string) (r revision, left bool, err error) {
	_, err = t.tab.Update(ctx, func(stored *tab) bool {
		r = t.revise(stored, absent, time.Now())
		return r.changed
	})
	if err != nil {
		return r, false, err
	}
	if r.moved {
		t.tab.Notify()
	}
	return r, t.adopt(r), nil
}

// revise gives up at once what the worker will no longer have. It gains nothing until that is stored.
func (t *throttle) revise(stored *tab, absent string, now time.Time) revision {
	t.mu.Lock()
	defer t.mu.Unlock()
	before, listed := stored.Members.strike(func(m member) bool { return m.Worker == t.owner.worker })
	_, struck := stored.Members.strike(func(m member) bool { return m.Worker == absent || now.Sub(m.Signed) > signLife })
	r := revision{others: stored.Members, allowed: math.MaxInt}
	t.crowded = r.others.crowded(t.limits.Concurrent)
	if r.leaves = t.waiting.Len()+t.underWay == 0 && (t.crowded || now.Sub(t.used) > linger); r.leaves {
		t.allowed, r.allowed, r.moved, r.changed = 0, 0, listed || struck, listed || struck
		return r
	}

	me := member{Worker: t.owner.worker, Served: t.served, Signed: now}
	if limit := t.limits.Concurrent; limit > 0 {
		r.allowed = r.others.share(me, limit)
		me.Calls = max(r.allowed, t.underWay)
	}
	t.allowed, t.held = min(t.allowed, r.allowed), me.Calls
	stored.Members = append(stored.Members, me)
	if t.waiting.Len() > 0 && t.underWay < r.allowed && !now.Before(t.credit.from) {
		r.drawn = t.draw(stored, now)
	}
	r.moved = struck || !listed || before.Calls != me.Calls || t.crowded && !before.Served.Equal(me.Served)
	r.changed = r.moved || r.drawn != credit{} || now.Sub(before.Signed) > signEvery
	return r
}

// draw takes what the first of the waiting calls lacks.
func (t *throttle) draw(stored *tab, now time.Time) credit {
	var requests, tokens credit
	lackedRequests, lackedTokens := t.lack(t.waiting.Front().Value.(*call), now)
	if lackedRequests > 0 {
		requests.requests, requests.from = stored.Requests.draw(lackedRequests, t.limits.RequestsPerMinute, len(stored.Members), now)
	}
	if lackedTokens > 0 {
		tokens.tokens, tokens.from = stored.Tokens.draw(lackedTokens, t.limits.TokensPerMinute, len(stored.Members), now)
	}
	return requests.plus(tokens)
}

func (t *throttle) adopt(r revision) (left bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.allowed, t.credit = r.allowed, t.credit.plus(r.drawn)
	if t.attending = !r.leaves || t.waiting.Len() > 0; r.leaves && t.attending {
		t.reviewSoon()
	}
	t.admit()
	return !t.attending
}
