package bus

import (
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
)

// Announcements passes live outcomes to the calls that wait for them, over one subscription.
// An announcement can be missed, so whoever waits must look in the store now and then as well.
type Announcements struct {
	mu      sync.Mutex
	waiting map[string][]chan Announcement
}

// An Announcement is a live outcome, still encoded.
type Announcement struct{ msg *nats.Msg }

// Announcements listens for outcomes until the connection closes.
func (c *Conn) Announcements() (*Announcements, error) {
	a := &Announcements{waiting: map[string][]chan Announcement{}}
	_, err := c.nc.Subscribe(OutcomeSubject("*", "*"), a.deliver)
	return a, err
}

func (a *Announcements) deliver(msg *nats.Msg) {
	if IsRefusal(msg) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, subject := range []string{msg.Subject, OutcomeSubject(token(msg.Subject, 2), AnyRun)} {
		for _, waiter := range a.waiting[subject] {
			select {
			case waiter <- Announcement{msg}:
			default:
			}
		}
	}
}

// AnyRun makes [Announcements.Await] wait for any of a tenant's outcomes.
const AnyRun = "*"

// Await returns a channel that gets a run's outcome, until stop is called.
func (a *Announcements) Await(tenant, runID string) (announced <-chan Announcement, stop func()) {
	subject, waiter := OutcomeSubject(tenant, runID), make(chan Announcement, 1)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting[subject] = append(a.waiting[subject], waiter)
	return waiter, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.waiting[subject] = slices.DeleteFunc(a.waiting[subject], func(w chan Announcement) bool { return w == waiter })
		if len(a.waiting[subject]) == 0 {
			delete(a.waiting, subject)
		}
	}
}

// Forward answers the call with an announced outcome, and reports false if that is in another encoding.
func (c *Call) Forward(a Announcement) bool {
	if encoding, err := EncodingOf(a.msg.Header); err != nil || encoding != c.Encoding {
		return false
	}
	c.reply(a.msg.Data, nil)
	return true
}
