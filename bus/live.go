package bus

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/flow/journal"
	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// Waking the network costs far more than the bytes do, so all runs send their text on the same tick.
	textTick = 20 * time.Millisecond
	// Past deltasPerTick, text waits for further ticks. So the messages that a busy worker sends, and
	// that NATS and the listeners must take, grow longer rather than more.
	deltasPerTick, maxTicks = 200, 12
	// maxDeltaBytes keeps a delta within one message, however its text must be escaped.
	maxDeltaBytes = 32 << 10
)

// Live publishes one run's events and its outcome. It is best effort: a listener that misses
// something finds it in the store. It is safe for concurrent use.
type Live struct {
	conn     *Conn
	run      *flow.Run
	encoding codec.Encoding
	header   nats.Header
	subject  string

	mu                sync.Mutex
	requestID         string
	answer, reasoning liveText
	flushing          bool
}

// liveText is what a model has written so far in one call.
type liveText struct {
	text []byte
	sent int
}

// Live returns the publisher of a run's events, each of which will carry trace.
func (c *Conn) Live(run *flow.Run, trace flow.Trace) *Live {
	encoding := encodingOfRun(run)
	return &Live{conn: c, run: run, encoding: encoding, header: Header(encoding, trace), subject: EventsSubject(run.Tenant, run.ID())}
}

// publish takes events that have been stored, and sends them if they may be heard.
func (l *Live) publish(events []flow.Event, heard bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if heard {
		l.flush()
	}
	for i := range events {
		if heard {
			send(l, l.subject, &events[i])
		}
		if events[i].Type == flow.EventProviderRequestEnd {
			l.requestID, l.answer, l.reasoning = "", liveText{}, liveText{}
		}
	}
}

// Announce sends the complete event and the outcome.
func (l *Live) Announce(done *journal.Done) {
	l.publish([]flow.Event{done.Event()}, true)
	send(l, OutcomeSubject(l.run.Tenant, l.run.ID()), &done.Outcome)
}

// Stream adds answer or reasoning to the reply in progress. The first goes out at once.
func (l *Live) Stream(requestID string, delta runtimes.Delta) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requestID = requestID
	live := &l.answer
	if delta.Kind == runtimes.DeltaReasoning {
		live = &l.reasoning
	}
	live.text = append(live.text, delta.Text...)
	switch {
	case live.sent == 0:
		l.flush()
	case !l.flushing:
		l.flushing = true
		ticks := min(1+l.conn.unsentDeltas.Add(1)/deltasPerTick, maxTicks)
		time.AfterFunc(time.Until(time.Now().Truncate(textTick).Add(time.Duration(ticks)*textTick)), func() {
			l.conn.unsentDeltas.Add(-1)
			l.mu.Lock()
			defer l.mu.Unlock()
			l.flushing = false
			l.flush()
		})
	}
}

// Partial returns the text so far of the reply in progress, if there is one.
func (l *Live) Partial() (requestID, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requestID, string(l.answer.text)
}

func (l *Live) flush() {
	l.flushText(flow.EventReasoning, &l.reasoning)
	l.flushText(flow.EventDelta, &l.answer)
}

func (l *Live) flushText(kind flow.EventType, live *liveText) {
	for unsent := string(live.text[live.sent:]); unsent != ""; {
		text := flow.Clip(unsent, maxDeltaBytes)
		if text == "" { // not UTF-8, so there is no better place to cut
			text = unsent[:maxDeltaBytes]
		}
		send(l, l.subject, &flow.Event{
			Type: kind, RunID: l.run.ID(), Time: time.Now().UTC(),
			RequestID: l.requestID, Text: text, Offset: new(live.sent),
		})
		live.sent, unsent = live.sent+len(text), unsent[len(text):]
	}
}

func send[T Clipper[T]](l *Live, subject string, v *T) {
	_, data, err := fit(l.encoding, v, l.conn.maxBody())
	if err == nil {
		err = l.conn.nc.PublishMsg(&nats.Msg{Subject: subject, Header: l.header, Data: data})
	}
	if err != nil {
		l.conn.log.Debug("a live message was not sent", "subject", subject, "error", err)
	}
}
