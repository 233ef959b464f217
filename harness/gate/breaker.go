package gate

import (
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	failuresToTrip         = 3
	firstRest, longestRest = 15 * time.Second, 5 * time.Minute
	// retryPace is the least time between two retries at a provider that is down.
	retryPace = 250 * time.Millisecond
)

// A Breaker trips when a provider keeps failing, and is reset by its next reply. It fails no call,
// since the fault may lie with one run's prompt: it turns runs to their fallbacks, and thins out the
// retries of those that have none.
type Breaker struct {
	mu                   sync.Mutex
	failures             int
	rest                 time.Duration
	nextProbe, nextRetry time.Time
}

func (b *Breaker) observe(end *journal.CallEnd) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.failures
	switch {
	case end.Outcome == flow.CallCompleted:
		b.failures = 0
	case end.Fault == nil:
	case end.Fault.Error.Code == flow.Code(runtimes.AuthenticationFailed):
		b.failures += failuresToTrip
	case end.Fault.Error.Code == flow.Code(runtimes.ProviderUnavailable), end.Fault.Error.Code == flow.Code(runtimes.RateLimited):
		b.failures++
	}
	if before < failuresToTrip && b.failures >= failuresToTrip {
		b.rest, b.nextProbe = firstRest, time.Now().Add(firstRest)
	}
}

// Tripped reports whether the provider seems to be down.
func (b *Breaker) Tripped() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failures >= failuresToTrip
}

// AdmitFirstTry reports whether a run that has somewhere else to go should try the provider. Once it
// has tripped, one run is let through after each rest, and the rests grow.
func (b *Breaker) AdmitFirstTry() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failures < failuresToTrip {
		return true
	}
	due := !time.Now().Before(b.nextProbe)
	if due {
		b.rest = min(2*b.rest, longestRest)
		b.nextProbe = time.Now().Add(b.rest)
	}
	return due
}

// AdmitRetry reports whether a run that has nowhere else to go may try again now.
func (b *Breaker) AdmitRetry() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failures >= failuresToTrip && time.Now().Before(b.nextRetry) {
		return false
	}
	b.nextRetry = time.Now().Add(retryPace)
	return true
}
