package budget

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
)

func charge(seq uint64, at time.Time, tokens int) bus.Charge {
	return bus.Charge{Seq: seq, At: at, Spend: flow.Spend{Usage: runtimes.Usage{Output: tokens}}}
}

// A borrower plays a worker, whose steps a test can interleave with those of others.
type borrower struct {
	*wallet
	calls []*hold
	// req has been sent, and grant, if set, is on its way back.
	req   *bus.LeaseRequest
	asked []*hold
	grant *bus.Grant
}

func TestLeasesPassABudgetByLessThanOneCall(t *testing.T) {
	const limit, dearest = 3000, 100
	check.OK(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		a := account{Opened: true, Terms: flow.Allowance{Budget: flow.Budget{Tokens: limit}}}
		var borrowers []*borrower
		for _, name := range []string{"a", "b", "c"} {
			w := &wallet{owner: &Wallets{worker: name}, limit: a.Terms.Budget, holds: map[*hold]struct{}{}}
			borrowers = append(borrowers, &borrower{wallet: w})
		}
		for range 10_000 {
			b := rapid.SampledFrom(borrowers).Draw(t, "worker")
			b.renewing = true // which is the test's to do
			switch rapid.IntRange(0, 3).Draw(t, "step") {
			case 0:
				b.calls = append(b.calls, b.take(flow.Budget{Tokens: rapid.IntRange(dearest/2, dearest).Draw(t, "need")}))
			case 1:
				b.endCall(t, &a)
			default:
				b.renew(t, &a)
			}
			if a.Spent.Tokens >= limit {
				break
			}
		}
		for _, b := range borrowers {
			for _, h := range b.calls {
				if h.granted {
					a.Spent.Tokens += h.amount.Tokens
				}
			}
		}
		if a.Spent.Tokens < limit || a.Spent.Tokens >= limit+dearest {
			t.Fatalf("%d of %d can be spent", a.Spent.Tokens, limit)
		}
	})
}

func (b *borrower) endCall(t *rapid.T, a *account) {
	if len(b.calls) == 0 {
		return
	}
	select {
	case <-b.calls[0].answered:
	default:
		return
	}
	h := b.calls[0]
	if b.calls = b.calls[1:]; h.granted {
		used := h.amount.Tokens - rapid.IntRange(0, h.amount.Tokens).Draw(t, "unused")
		b.settle(h, flow.Budget{Tokens: used})
		a.book([]bus.Charge{charge(a.Through+1, time.Now(), used)})
	}
	b.release(h)
}

func (b *borrower) renew(t *rapid.T, a *account) {
	switch {
	case b.req == nil:
		b.req = new(bus.LeaseRequest)
		*b.req, b.asked = b.request()
	case b.grant == nil:
		grant, _ := a.lend(*b.req, nil)
		b.grant = &grant
	case rapid.IntRange(0, 9).Draw(t, "the answer is lost") == 9:
		b.grant = nil
	default:
		b.receive(*b.req, b.asked, *b.grant, stamp{expires: time.Now().Add(time.Hour)})
		b.req, b.grant = nil, nil
	}
}

func TestAChargeCountsOnceAndInItsOwnPeriod(t *testing.T) {
	sunday := time.Date(2027, 1, 31, 23, 59, 59, 0, time.UTC)
	charges := []bus.Charge{charge(1, sunday.Add(-time.Hour), 1), charge(2, sunday, 10), charge(3, sunday.Add(time.Second), 100)}
	for per, want := range map[flow.Period][2]int{"": {11, 111}, "month": {11, 100}, "week": {11, 100}, "hour": {10, 100}, "10s": {10, 100}} {
		a := account{Opened: true, Terms: flow.Allowance{Per: per}}
		a.book(charges[:2])
		before := a.Spent.Tokens
		a.book(charges)
		a.book(charges[1:])
		check.Equal(t, "spent per "+string(per), [2]int{before, a.Spent.Tokens}, want)
	}

	var s sheet
	s.book(charges[:1])
	s.book(charges[:2])
	check.Equal(t, "the day's tokens", s.Rows[0].TotalTokens, 11)
	s.book([]bus.Charge{charge(4, sunday.AddDate(0, 0, flow.UsageDays), 5)})
	check.Equal(t, "those of the day that replaces it", s.Rows[0].TotalTokens, 5)
}
