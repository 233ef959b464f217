package harness

import (
	"context"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/harness/gate"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// triesBeforeFallback is for a model that has another behind it.
	triesBeforeFallback = 2
	// maxCostlyTries bounds the failures that used tokens, or that are no outage. An outage costs
	// nothing, and is bounded by time.
	maxCostlyTries = 4

	firstBackoff, maxBackoff = 500 * time.Millisecond, 20 * time.Second
	// maxWaitInPlace is the longest wait for which a run keeps its worker.
	maxWaitInPlace = 3 * time.Second
)

// awaitTry returns the route to try after the setbacks so far, once it is time. If there is none, its
// error is why. It counts tries by the journal, so a takeover gives no model extra ones.
func (r *Run) awaitTry(ctx context.Context, routes []route, setbacks []journal.Setback) (route, error) {
	next, err := r.nextTry(routes, setbacks)
	if err != nil || next.tries == 0 {
		return next.route, err
	}
	if next.purpose != flow.PurposeSummary {
		next.purpose = flow.PurposeRetry
	}
	breaker := r.deps.Gate.Breaker(next.model.Provider)
	for until := next.due; ; until = time.Now().Add(r.backoff(next.tries, 0) + min(time.Since(setbacks[0].At)/4, maxBackoff)) {
		if err := r.waitUntil(ctx, until, &next); err != nil {
			return route{}, err
		}
		// A run whose patience is at an end gets a last try in any case.
		if r.interrupted(ctx) != nil || breaker.AdmitRetry() || time.Since(setbacks[0].At) >= r.limits.RetryFor {
			return next.route, nil //nolint:nilerr // the caller deals with the interruption
		}
	}
}

// waitUntil commits the failure, so that listeners hear of it and it counts on any worker, and waits.
// An interruption ends the wait early.
func (r *Run) waitUntil(ctx context.Context, until time.Time, next *standing) error {
	wait := time.Until(until)
	if wait <= 0 {
		return nil
	}
	r.deps.Log.Warn("a model call failed and will be made again", "model", next.model.String(), "error", next.last.Error.Message, "wait", wait)
	if wait > maxWaitInPlace {
		return &Parked{journal.Wait{For: flow.WaitProvider, Until: until}}
	}
	if err := r.deps.Journal.Commit(ctx); err != nil {
		return err
	}
	defer r.watchdog.excuse()()
	select {
	case <-time.After(wait):
	case <-r.deps.Handover:
	case <-ctx.Done():
	}
	return nil
}

// nextTry goes down the routes, giving each a second try, and then stays with whichever is due first.
// A denial of the first route is final. A fallback that is denied is passed over.
func (r *Run) nextTry(routes []route, setbacks []journal.Setback) (standing, error) {
	var resting, soonest *standing
	var failure *journal.Setback
	for i, candidate := range routes {
		s, breaker := r.standingOf(candidate, setbacks), r.deps.Gate.Breaker(candidate.model.Provider)
		elsewhere := slices.ContainsFunc(routes[i+1:], func(later route) bool { return later.model.Provider != candidate.model.Provider })
		switch last := i == len(routes)-1; {
		case s.tries == 0 && (!elsewhere || breaker.AdmitFirstTry()):
			return s, nil
		case s.tries == 0 && resting == nil:
			resting = &s
			continue
		case s.tries == 0, i > 0 && (s.last.Error.Code == flow.CodeContractViolation || s.last.Error.Code == flow.CodeUnpricedModel):
			continue
		case s.hopeful && s.tries < triesBeforeFallback && s.last.RetryAfter <= maxWaitInPlace && !last && !breaker.Tripped():
			return s, nil
		case s.hopeful && (soonest == nil || s.due.Before(soonest.due)):
			soonest = &s
		}
		if failure = &s.last; !s.last.Elsewhere {
			break
		}
	}
	switch {
	case resting != nil:
		return *resting, nil
	case soonest != nil:
		return *soonest, nil
	case failure.Rationed && failure.Error.Code == flow.Code(runtimes.InvalidRequest):
		return standing{}, gate.Stop(flow.ReasonBudget) // what was left is less than the model's thinking needs
	}
	return standing{}, new(failure.Error)
}

// A standing is how a route has fared since the last reply.
type standing struct {
	route
	tries int
	last  journal.Setback
	// hopeful means that it is worth another try, when that is due.
	hopeful bool
	due     time.Time
}

func (r *Run) standingOf(candidate route, setbacks []journal.Setback) standing {
	s, costly := standing{route: candidate}, 0
	for _, setback := range setbacks {
		if setback.Model != candidate.model {
			continue
		}
		s.tries, s.last = s.tries+1, setback
		if code := runtimes.FailureCode(setback.Error.Code); setback.Billed || code != runtimes.ProviderUnavailable && code != runtimes.RateLimited {
			costly++
		}
	}
	if s.tries > 0 {
		s.due = s.last.At.Add(r.backoff(s.tries, s.last.RetryAfter))
		s.hopeful = s.last.Again && costly < maxCostlyTries && s.due.Sub(setbacks[0].At) <= r.limits.RetryFor
	}
	return s
}

// backoff has a jitter that differs from run to run, and is the same on every worker.
func (r *Run) backoff(tries int, retryAfter time.Duration) time.Duration {
	wait := min(firstBackoff<<min(tries-1, 16), maxBackoff)
	jitter := float64(crc32.ChecksumIEEE([]byte(strconv.Itoa(tries)+r.state.Run.ID()))) / math.MaxUint32
	return max(wait, retryAfter) + time.Duration(jitter*float64(wait/2))
}
