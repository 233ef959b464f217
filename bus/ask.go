package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// answerTimeout is about as long as a cluster takes to elect a leader.
const answerTimeout = 5 * time.Second

// errTransient marks a failure after which the same request may be sent again.
var errTransient = errors.New("NATS is unavailable")

var errNoResponders = fmt.Errorf("%w: %w", errTransient, nats.ErrNoResponders)

// replies hands each reply to whoever asked. Unlike nats.Conn.Request, it separates sending from
// waiting, so that one goroutine can have many requests out in a known order.
type replies struct {
	prefix   string
	disputes disputes

	mu      sync.Mutex
	count   uint64
	waiting map[string]chan<- *nats.Msg
}

func (r *replies) listen(nc *nats.Conn) error {
	r.prefix, r.waiting = nc.NewInbox()+".", map[string]chan<- *nats.Msg{}
	_, err := nc.Subscribe(r.prefix+"*", func(msg *nats.Msg) {
		if strings.HasSuffix(msg.Subject, readMark) {
			r.disputes.hear(msg)
		}
		if reply := r.take(msg.Subject); reply != nil {
			reply <- msg
		}
	})
	return err
}

func (r *replies) expect(mark string) (subject string, reply <-chan *nats.Msg) {
	c := make(chan *nats.Msg, 1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	subject = r.prefix + strconv.FormatUint(r.count, 36) + mark
	r.waiting[subject] = c
	return subject, c
}

func (r *replies) take(subject string) chan<- *nats.Msg {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := r.waiting[subject]
	delete(r.waiting, subject)
	return reply
}

// A question is a request that has been sent.
type question struct {
	conn     *Conn
	link     *link
	inbox    string
	reply    <-chan *nats.Msg
	deadline time.Time
	err      error
}

// ask sends msg without waiting. The caller must call answer.
func (c *Conn) ask(msg nats.Msg, timeout time.Duration) *question {
	q := &question{conn: c, link: c.currentLink(), deadline: time.Now().Add(timeout)}
	var mark string
	if msg.Subject == leaderRead && c.replies.disputes.watched.Load() {
		mark = readMark
	}
	msg.Reply, q.reply = c.replies.expect(mark)
	q.inbox = msg.Reply
	if q.err = c.nc.PublishMsg(&msg); errors.Is(q.err, nats.ErrReconnectBufExceeded) {
		q.err = fmt.Errorf("%w: %w", errTransient, q.err)
	}
	return q
}

func (q *question) answer(ctx context.Context) (*nats.Msg, error) {
	msg, err := q.wait(ctx)
	if err != nil {
		q.conn.replies.take(q.inbox)
		return nil, err
	}
	if len(msg.Data) == 0 && msg.Header.Get("Status") == "503" {
		return nil, errNoResponders
	}
	return msg, nil
}

func (q *question) wait(ctx context.Context) (*nats.Msg, error) {
	if q.err != nil {
		return nil, q.err
	}
	select {
	case msg := <-q.reply: // even if the deadline passed while other answers were awaited
		return msg, nil
	default:
	}
	timeout := time.NewTimer(time.Until(q.deadline))
	defer timeout.Stop()
	select {
	case msg := <-q.reply:
		return msg, nil
	case <-timeout.C:
		return nil, fmt.Errorf("%w: %w", errTransient, nats.ErrTimeout)
	case <-q.link.down:
		return nil, fmt.Errorf("%w: %w", errTransient, nats.ErrDisconnected)
	case <-q.conn.closed:
		return nil, q.conn.Err()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// persist calls try until it fails for good or succeeds, for as long as ctx and the connection last.
func (c *Conn) persist(ctx context.Context, try func() error) error {
	const longestPause, complainEvery = 250 * time.Millisecond, 40
	pause := time.Millisecond
	for tries := 1; ; tries++ {
		if !c.Connected() {
			if _, err := c.awaitLink(ctx); err != nil {
				return err
			}
		}
		err := try()
		if !errors.Is(err, errTransient) {
			return err
		}
		if tries%complainEvery == 0 {
			c.log.Warn("still trying", "error", err)
		}
		if stopped := c.sleep(ctx, pause); stopped != nil {
			return fmt.Errorf("%w (%w)", stopped, err)
		}
		pause = min(2*pause, longestPause)
	}
}
