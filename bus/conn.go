package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// ErrClosed is returned by whatever was under way when its [Conn] closed.
var ErrClosed = errors.New("the connection to NATS is closed")

// A Conn is the connection of a coordinator or a worker. It outlasts outages: what is asked of it
// waits for the link to come back.
type Conn struct {
	nc       *nats.Conn
	log      *slog.Logger
	replies  replies
	silences silences
	// ready is closed once nc is set, since NATS may call back before Connect has returned.
	ready  chan struct{}
	closed chan struct{}
	// fault is why we gave the connection up.
	fault atomic.Pointer[error]
	wasUp atomic.Bool

	mu   sync.Mutex
	link *link

	// unsentDeltas counts the runs whose text waits for a tick.
	unsentDeltas atomic.Int64
}

// A link is one unbroken stretch of connection. Replies that are due when it goes down never come.
type link struct {
	up, down chan struct{}
	since    time.Time // set before up is closed
}

func newLink() *link { return &link{up: make(chan struct{}), down: make(chan struct{})} }

func (l *link) isUp() bool { return isClosed(l.up) && !isClosed(l.down) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Dial opens a plain connection that comes back quickly after an outage, and keeps trying.
func Dial(servers string, opts ...nats.Option) (*nats.Conn, error) {
	if !wellFormed(servers) {
		return nil, errMalformedURL
	}
	nc, err := nats.Connect(servers, append([]nats.Option{
		nats.MaxReconnects(-1),
		nats.ReconnectWait(100 * time.Millisecond),
		nats.ReconnectJitter(50*time.Millisecond, 50*time.Millisecond),
		// A frozen server must be given up well before its silence costs a worker its runs.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(3),
	}, opts...)...)
	if _, malformed := errors.AsType[*url.Error](err); malformed { // which would quote the password
		return nil, errMalformedURL
	}
	return nc, cmp.Or(CredentialsRefused(err), err)
}

var errMalformedURL = errors.New("the URL is malformed; a user or password in it must be percent-encoded")

// wellFormed catches a password with a / ? or # in it, whose start would pass for a port and be logged.
func wellFormed(servers string) bool {
	for server := range strings.SplitSeq(servers, ",") {
		if _, rest, ok := strings.Cut(server, "://"); ok {
			server = rest
		}
		if end := strings.LastIndex(server, "@"); end >= 0 && strings.ContainsAny(server[:end], "/?#") {
			return false
		}
	}
	return true
}

// Connect starts connecting, and does not wait for a server that is not there yet.
func Connect(servers string, log *slog.Logger, opts ...nats.Option) (*Conn, error) {
	c := &Conn{log: log, link: newLink(), ready: make(chan struct{}), closed: make(chan struct{})}
	var complaint string // NATS calls back from one goroutine
	nc, err := Dial(servers, slices.Concat(opts, []nats.Option{
		nats.RetryOnFailedConnect(true),
		nats.SyncQueueLen(2 * pageMessages), // each page of a read allocates one, of 512 KB by default
		nats.ConnectHandler(c.linkUp),
		nats.ReconnectHandler(c.linkUp),
		nats.DisconnectErrHandler(c.linkDown),
		nats.ReconnectErrHandler(func(nc *nats.Conn, err error) {
			switch {
			case isTLSMismatch(err) && !c.wasUp.Load():
				c.giveUp(nc, err)
			case complaint == "", isTLSMismatch(err) && complaint != err.Error():
				complaint = err.Error()
				log.Warn("waiting for NATS", "servers", nc.Servers(), "error", err)
			}
		}),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
		nats.ErrorHandler(c.heard),
	})...)
	defer close(c.ready)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	c.nc = nc
	if err := c.replies.listen(nc); err != nil {
		defer nc.Close()
		return nil, cmp.Or(c.Err(), err) // it may have been given up already
	}
	return c, nil
}

// heard handles an error that belongs to no call.
func (c *Conn) heard(nc *nats.Conn, _ *nats.Subscription, err error) {
	if denial, ok := DenialOf(err); ok && denial.cripples() {
		c.giveUp(nc, fmt.Errorf("this NATS user may not use %s; a worker needs the role worker, and a coordinator the role operator", denial.Subject))
		return
	}
	c.log.Error("NATS", "error", err)
}

// giveUp logs its cause, since calls under way may report only that the connection closed.
func (c *Conn) giveUp(nc *nats.Conn, cause error) {
	if c.fault.CompareAndSwap(nil, &cause) {
		c.log.Error("giving up on NATS", "error", cause)
	}
	nc.Close()
}

func (c *Conn) linkUp(nc *nats.Conn) {
	<-c.ready
	c.mu.Lock()
	defer c.mu.Unlock()
	if !isClosed(c.link.up) {
		c.wasUp.Store(true)
		c.link.since = time.Now()
		close(c.link.up)
		c.log.Debug("connected to NATS", "server", nc.ConnectedUrlRedacted())
	}
}

func (c *Conn) linkDown(nc *nats.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !isClosed(c.link.up) {
		return
	}
	close(c.link.down)
	c.link = newLink()
	if !nc.IsClosed() {
		c.log.Warn("lost the connection to NATS", "error", err)
	}
}

// currentLink returns the link that is up, or else the one that will be next.
func (c *Conn) currentLink() *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link
}

// awaitLink waits until there is a connection.
func (c *Conn) awaitLink(ctx context.Context) (*link, error) {
	l := c.currentLink()
	select {
	case <-l.up:
		return l, nil
	case <-c.closed:
		return nil, c.Err()
	case <-ctx.Done():
		return nil, fmt.Errorf("not connected to NATS: %w", ctx.Err())
	}
}

// Connected reports whether the link is up now.
func (c *Conn) Connected() bool { return c.currentLink().isUp() }

// Interrupted returns a channel that is closed when the link next goes down, after which a live
// message may have been missed.
func (c *Conn) Interrupted() <-chan struct{} { return c.currentLink().down }

// Closed returns a channel that is closed when the connection has ended for good: by [Conn.Close],
// or because the server keeps refusing it.
func (c *Conn) Closed() <-chan struct{} { return c.closed }

// Err says why the connection closed, or is nil if it has not.
func (c *Conn) Err() error {
	if !c.nc.IsClosed() {
		return nil
	}
	if fault := c.fault.Load(); fault != nil {
		return fmt.Errorf("%w: %w", ErrClosed, *fault)
	}
	if err := c.nc.LastError(); err != nil {
		return fmt.Errorf("%w: %w", ErrClosed, cmp.Or(CredentialsRefused(err), err))
	}
	return ErrClosed
}

// Close sends what is buffered and ends the connection.
func (c *Conn) Close() {
	if c.Connected() {
		_ = c.nc.FlushTimeout(time.Second) // an ack that is lost only causes a redelivery
	}
	c.nc.Close()
	<-c.closed
}

// sleep waits for d, unless ctx or the connection ends first.
func (c *Conn) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-c.closed:
		return c.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
