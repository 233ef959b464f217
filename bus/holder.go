package bus

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// patience is how long a worker has to answer. It is ample for reconnecting after a restart of the
// broker, and with ackWait it stays under 20 s.
const patience = 2500 * time.Millisecond

// Holds reports whether a worker must be taken to be working on the run in question. overdue means
// that it has been silent for long already, so that only patience is left.
//
// Wrongly saying no is safe, since the journal is fenced, but it turns a healthy effect into an
// unknown one. So unless a coordinator has seen the worker die, silence counts only when it has
// lasted while our own link was up.
func (c *Conn) Holds(ctx context.Context, worker string, q Question, overdue bool) (bool, error) {
	enough := ackWait
	if overdue {
		enough = patience
	}
	for {
		link, err := c.awaitLink(ctx)
		if err != nil {
			return false, err
		}
		// One wait serves for all of a frozen worker's runs.
		if s := c.silences.of(worker, link); s.length() >= enough && time.Since(s.until) < 2*patience {
			return false, nil
		}
		asked := time.Now()
		answer, err := c.Ask(ctx, worker, q)
		if !errors.Is(err, errTransient) {
			c.silences.end(worker)
			return answer.Holds, err
		}
		if errors.Is(err, nats.ErrNoResponders) && c.knownGone(ctx, worker) {
			return false, nil
		}
		if length := c.silences.extend(worker, link, asked); link.isUp() && length >= patience {
			return length < enough, nil
		}
		if err := c.sleep(ctx, pingEvery/2); err != nil {
			return false, err
		}
	}
}

// knownGone asks a coordinator, which answers with the worker's id if it has seen that worker die.
func (c *Conn) knownGone(ctx context.Context, worker string) bool {
	msg, err := c.ask(nats.Msg{Subject: goneSubject, Data: []byte(worker)}, pingEvery).answer(ctx)
	return err == nil && string(msg.Data) == worker
}

// silences remembers which workers have not been answering.
type silences struct {
	mu       sync.Mutex
	byWorker map[string]silence
}

// A silence is a stretch of one link in which a worker answered no question.
type silence struct {
	link         *link
	since, until time.Time
}

func (s silence) length() time.Duration { return s.until.Sub(s.since) }

func (ss *silences) of(worker string, l *link) silence {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s := ss.byWorker[worker]; s.link == l {
		return s
	}
	return silence{}
}

// extend notes a question that got no answer, and returns how long the silence now is.
func (ss *silences) extend(worker string, l *link, asked time.Time) time.Duration {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.byWorker == nil {
		ss.byWorker = map[string]silence{}
	}
	maps.DeleteFunc(ss.byWorker, func(_ string, s silence) bool { return s.link != l || time.Since(s.until) > rememberDead })
	s, known := ss.byWorker[worker]
	if !known {
		s = silence{link: l, since: asked}
	}
	s.until = time.Now()
	ss.byWorker[worker] = s
	return s.length()
}

func (ss *silences) end(worker string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.byWorker, worker)
}
