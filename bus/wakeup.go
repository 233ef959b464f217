package bus

import (
	"context"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

// A Wakeup says that a run may be able to go on. It is only a hint: the journal decides. It keeps
// coming back until someone acknowledges it.
type Wakeup struct {
	Tenant, RunID string
	Seq           uint64
	Redelivered   bool

	store   *Store
	message *message
	queue   queue
	// ackSubject is guarded by the puller's mutex, since a redelivery replaces it.
	ackSubject string
}

// First reports whether this is the run's first wake-up, delivered for the first time.
func (w *Wakeup) First() bool { return w.carriesRun() && !w.Redelivered }

func (w *Wakeup) carriesRun() bool { return strings.HasPrefix(w.message.subject, runPrefix) }

// Run returns the run that is being woken.
func (w *Wakeup) Run(ctx context.Context) (*flow.Run, error) {
	if w.carriesRun() {
		return w.store.decodeRun(ctx, w.message)
	}
	return w.store.Run(ctx, w.Tenant, w.RunID)
}

// A Disposition is what becomes of a wake-up that has been handled.
type Disposition string

// The dispositions, in the words of JetStream's acknowledgement protocol.
const (
	// Ack ends the wake-up.
	Ack Disposition = "+ACK"
	// Requeue offers it to the next free slot.
	Requeue Disposition = "-NAK"
	// Later offers it again after a moment.
	Later Disposition = "-NAK 500ms"
	// Leave says nothing, because the wake-up may be another worker's and acks are not fenced.
	Leave Disposition = ""

	inProgress Disposition = "+WPI"
)

// acknowledge is best effort: a wake-up that hears nothing comes back, and handling it again is safe.
func (c *Conn) acknowledge(ackSubject string, d Disposition) {
	if d != Leave {
		_ = c.nc.Publish(ackSubject, []byte(d))
	}
}
