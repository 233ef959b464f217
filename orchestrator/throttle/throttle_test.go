package throttle

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/runtimes"
)

// A start is a call as its provider sees it.
type start struct {
	at     time.Time
	worker int
}

// saturate has workers that always have a call waiting share a tab in memory for ten minutes. Each
// call is expected to use 150 tokens, and uses 100.
func saturate(limits runtimes.Limits, workers int) (starts []start) {
	var stored tab
	throttles, calls := make([]*throttle, workers), make([]*call, workers)
	for i := range throttles {
		throttles[i] = &throttle{owner: &Throttles{worker: fmt.Sprint(i)}, attending: true, timer: time.NewTimer(math.MaxInt64)}
	}
	for end := time.Now().Add(10 * time.Minute); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		for i, t := range throttles {
			if c := calls[i]; c == nil || c.place == nil {
				calls[i] = &call{tokens: 150, admitted: make(chan struct{})}
				if t.enter(calls[i], limits); c != nil {
					starts = append(starts, start{t.served, i})
					t.leave(c, 100)
				}
			}
			t.adopt(t.revise(&stored, "", time.Now()))
		}
	}
	return starts
}

func TestNoMinuteHasMoreThanTheLimitAndEveryWorkerIsServed(t *testing.T) {
	for name, tc := range map[string]struct {
		limits             runtimes.Limits
		workers, perMinute int
	}{
		"one worker":                 {runtimes.Limits{RequestsPerMinute: 120}, 1, 120},
		"requests":                   {runtimes.Limits{RequestsPerMinute: 600}, 4, 600},
		"more workers than requests": {runtimes.Limits{RequestsPerMinute: 2}, 5, 2},
		"tokens":                     {runtimes.Limits{TokensPerMinute: 6000}, 3, 60},
		"all three":                  {runtimes.Limits{Concurrent: 2, RequestsPerMinute: 30, TokensPerMinute: 6000}, 4, 30},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				starts, served := saturate(tc.limits, tc.workers), map[int]bool{}
				slices.SortFunc(starts, func(a, b start) int { return a.at.Compare(b.at) })
				for i, s := range starts {
					if served[s.worker] = true; i >= tc.perMinute && s.at.Sub(starts[i-tc.perMinute].at) < time.Minute {
						t.Fatalf("call %d is one too many for its minute", i)
					}
				}
				check.Equal(t, "workers served", len(served), tc.workers)
				if len(starts) < 9*tc.perMinute {
					t.Errorf("only %d calls in ten minutes", len(starts))
				}
			})
		})
	}
}
