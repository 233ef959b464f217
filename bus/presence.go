package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/codec"
	"github.com/flowfleet/flowfleet/flow"
)

const reportEvery = 500 * time.Millisecond

// A Question is put to one worker, about one of its runs or, if empty, about itself.
type Question struct {
	Tenant string `json:"tenant"`
	RunID  string `json:"run_id"`
	// Cancel tells the worker that a cancel of the run is stored.
	Cancel bool `json:"cancel"`
	// Peek asks for the text so far of a reply in progress.
	Peek bool `json:"peek"`
}

// An Answer is a worker's reply to a [Question].
type Answer struct {
	Worker flow.WorkerInfo `json:"worker"`
	// Holds means that the worker is working on the run.
	Holds     bool   `json:"holds"`
	RequestID string `json:"request_id"`
	Text      string `json:"text"`
}

// A report tells the coordinators which wake-ups to requeue if a worker dies.
type report struct {
	Worker string                `json:"worker"`
	Pool   string                `json:"pool"`
	Queues map[queue]queueReport `json:"queues"`
}

type queueReport struct {
	Held []uint64 `json:"held"`
	// Latest is the highest stream sequence that the worker has received from the queue.
	Latest uint64 `json:"latest"`
}

// Attend makes a worker known to the fleet until the connection closes: it answers questions, and
// reports what its puller holds.
func (p *Puller) Attend(worker string, answer func(Question) Answer) error {
	conn := p.store.conn
	_, err := conn.nc.Subscribe(workerPrefix+worker, func(msg *nats.Msg) {
		var q Question
		if codec.Unpack(msg.Data, &q) != nil {
			return
		}
		a := answer(q)
		a.Text = flow.Clip(a.Text, conn.maxBody())
		data, _ := codec.Pack(a)
		_ = msg.Respond(data) // the asker times out and asks again
	})
	if err != nil {
		return err
	}
	// The first report goes out before the first pull, so that no wake-up is held by a stranger.
	conn.publishReport(p.report(worker))
	go func() {
		ticker := time.NewTicker(reportEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case <-p.redelivered: // unlike a new wake-up, this one could not be found from Latest
			case <-conn.closed:
				return
			}
			conn.publishReport(p.report(worker))
		}
	}()
	return nil
}

func (p *Puller) report(worker string) report {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := report{Worker: worker, Pool: p.pool, Queues: map[queue]queueReport{}}
	for _, l := range p.credits.lanes {
		r.Queues[l.queue] = queueReport{Latest: l.latest}
	}
	for seq, w := range p.held {
		q := r.Queues[w.queue]
		q.Held = append(q.Held, seq)
		r.Queues[w.queue] = q
	}
	return r
}

func (c *Conn) publishReport(r report) {
	if data, err := codec.Pack(r); err == nil && c.Connected() {
		_ = c.nc.Publish(reportSubject, data) // the next one replaces it
	}
}

// Absent reports whether a worker is not connected, though it has had the time to come back.
func (c *Conn) Absent(ctx context.Context, worker string) bool {
	link := c.currentLink()
	if !link.isUp() || time.Since(link.since) < patience {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, pingEvery)
	defer cancel()
	_, err := c.Ask(ctx, worker, Question{})
	return errors.Is(err, nats.ErrNoResponders)
}

// Ask puts one question to a worker.
func (c *Conn) Ask(ctx context.Context, worker string, q Question) (Answer, error) {
	var a Answer
	data, err := codec.Pack(q)
	if err != nil {
		return a, err
	}
	msg, err := c.ask(nats.Msg{Subject: workerPrefix + worker, Data: data}, patience).answer(ctx)
	if err != nil {
		return a, err
	}
	err = codec.Unpack(msg.Data, &a)
	return a, err
}
