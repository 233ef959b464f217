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

// attend keeps the worker on the roster for as long as it has calls, or has not waited out its last.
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

// A revision is what a worker makes of the roster.
type revision struct {
	others  roster
	me      member
	allowed int
	leaves  bool
	changed bool
}

func (t *throttle) review(ctx context.Context, absent string) (r revision, left bool, err error) {
	_, err = t.roster.Update(ctx, func(stored *roster) bool {
		if r = t.revise(*stored, absent, time.Now()); r.leaves {
			*stored = r.others
		} else {
			*stored = append(r.others, r.me)
		}
		return r.changed
	})
	if err != nil {
		return r, false, err
	}
	if r.changed {
		t.roster.Notify()
	}
	return r, t.adopt(r, time.Now()), nil
}

// revise gives up at once what the worker will no longer have. It gains nothing until that is stored.
func (t *throttle) revise(others roster, absent string, now time.Time) revision {
	t.mu.Lock()
	defer t.mu.Unlock()
	before, listed := others.strike(func(m member) bool { return m.Worker == t.owner.worker })
	_, struck := others.strike(func(m member) bool { return m.Worker == absent || now.Sub(m.Signed) > signLife })

	crowded := others.crowded(t.limits.Concurrent)
	t.busy = t.waiting.Len()+t.underWay > 0 || !crowded && now.Sub(t.used) < linger
	r := revision{others: others, me: member{Worker: t.owner.worker, Busy: t.busy, Served: t.served, Signed: now}}
	if limit := t.limits.Concurrent; limit > 0 {
		r.allowed = others.share(r.me, limit)
		r.me.Calls = max(r.allowed, t.underWay)
	} else if t.busy {
		r.allowed = math.MaxInt
	}
	t.allowed, t.held, t.crowded = min(t.allowed, r.allowed), r.me.Calls, crowded
	// Whoever finds the roster empty starts with full buckets, so a worker leaves only once its own are.
	r.leaves = !t.busy && t.requests.wait(1, now)+t.tokens.wait(t.lastTokens, now) == 0
	r.changed = struck || listed == r.leaves || !r.leaves && (before.Calls != r.me.Calls || before.Busy != r.me.Busy ||
		crowded && !before.Served.Equal(r.me.Served) || now.Sub(before.Signed) > signEvery)
	return r
}

func (t *throttle) adopt(r revision, now time.Time) (left bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests.share(t.limits.RequestsPerMinute, len(r.others)+1, now)
	t.tokens.share(t.limits.TokensPerMinute, len(r.others)+1, now)
	if !t.listed {
		t.requests.reset(len(r.others) == 0, now)
		t.tokens.reset(len(r.others) == 0, now)
	}
	t.allowed, t.listed = r.allowed, !r.leaves
	t.attending = t.listed || t.waiting.Len() > 0
	t.admit()
	return !t.attending
}
