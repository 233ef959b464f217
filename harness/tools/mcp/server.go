package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flowfleet/flowfleet/harness/tools"
)

const (
	// briefWait is how long a run waits for a server that has failed, or whose tools are known.
	briefWait = 2 * time.Second
	// listingLife is how long a listing is trusted, as not every server announces a change.
	listingLife = time.Minute
	// The pause after a failure doubles from the first of these to the second.
	shortestPause, longestPause = 100 * time.Millisecond, 5 * time.Second
)

var errClosed = errors.New("the worker is done with it")

// A Server is a [tools.Source] that all of a worker's runs share. It is started when first needed,
// and again when it is needed after it has died.
type Server struct {
	cfg     Config
	log     *slog.Logger
	life    context.Context
	end     context.CancelCauseFunc
	working sync.WaitGroup
	listing atomic.Pointer[tools.Listing]

	mu      sync.Mutex
	session *session
	latest  *update
	// stale means that the tools may have changed since latest began.
	stale bool
	pause time.Duration
}

// An update is one try at having a session and a listing.
type update struct {
	done chan struct{}
	// patience is when runs stop waiting for it, and expires is when another is due. The latter is
	// zero, and so is err, until it is done.
	patience, expires time.Time
	err               error
}

// New returns a server that has yet to be started.
func New(cfg Config) *Server {
	cfg.StartTimeout = cmp.Or(cfg.StartTimeout, DefaultStartTimeout)
	s := &Server{cfg: cfg, log: slog.New(slog.DiscardHandler)}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.listing.Store(&tools.Listing{Err: errors.New("it has not started yet")})
	return s
}

// Prefix returns what the name of each of its tools begins with.
func (s *Server) Prefix() string { return s.cfg.Name + "_" }

// LogTo has the server report what becomes of it. Otherwise only its listing tells.
func (s *Server) LogTo(log *slog.Logger) { s.log = log.With("mcp_server", s.cfg.Name) }

// Listing returns the tools as they were last seen.
func (s *Server) Listing() *tools.Listing { return s.listing.Load() }

// Refresh brings the listing up to date, if it is not. Only the first start is waited for at length.
func (s *Server) Refresh(ctx context.Context) {
	u := s.update()
	select {
	case <-u.done:
	case <-ctx.Done():
	case <-time.After(time.Until(u.patience)):
	}
}

// Close interrupts the calls under way, and returns once the server's program has ended.
func (s *Server) Close() {
	s.mu.Lock()
	s.end(errClosed)
	s.mu.Unlock()
	s.working.Wait()
}

// update returns the latest update, having begun another if one is due.
func (s *Server) update() *update {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, last := time.Now(), s.latest
	u := &update{done: make(chan struct{}), patience: now.Add(briefWait)}
	switch {
	case s.life.Err() != nil:
		u.err = errClosed
		close(u.done)
		return u
	case last == nil:
		u.patience = now.Add(s.cfg.StartTimeout + briefWait)
	case last.expires.IsZero(), now.Before(last.expires) && (last.err != nil || !s.stale && s.session.alive()):
		return last
	}
	s.latest, s.stale = u, false
	s.working.Go(func() { s.finish(u, s.relist()) })
	return u
}

func (s *Server) finish(u *update, err error) {
	defer close(u.done)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.pause, u.expires = 0, time.Now().Add(listingLife)
		return
	}
	s.pause = min(max(2*s.pause, shortestPause), longestPause)
	u.err, u.expires = s.cfg.redacted(err), time.Now().Add(s.pause)
	failed := *s.Listing()
	if s.life.Err() == nil && (failed.Err == nil || failed.Err.Error() != u.err.Error()) {
		s.log.Warn("an MCP server is unavailable", "error", u.err)
	}
	failed.Err = u.err
	s.listing.Store(&failed)
}

// relist lists the tools, in a new session if the old one is no good.
func (s *Server) relist() error {
	if old := s.current(); old.alive() {
		ctx, cancel := s.startContext()
		defer cancel()
		err := s.list(ctx, old)
		if err == nil || old.alive() && old.calls.Load() > 0 { // A new start would cut those calls short.
			return err
		}
		old.end(err)
	}
	if old := s.current(); old != nil && s.cfg.URL == "" {
		<-old.closed // The old program may hold a lock or a port that the new one needs.
	}
	ctx, cancel := s.startContext()
	defer cancel()
	fresh, err := s.connect(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.session = fresh
	s.mu.Unlock()
	return s.list(ctx, fresh)
}

func (s *Server) startContext() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(s.life, s.cfg.StartTimeout, fmt.Errorf("it did not answer within %v", s.cfg.StartTimeout))
}

func (s *Server) current() *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session
}

// doubt has the next use of the server list its tools again, and so find out whether it still answers.
func (s *Server) doubt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stale = true
}

// acquire returns a live session. The caller must take its call off the session's count.
func (s *Server) acquire(ctx context.Context) (*session, error) {
	if deadline, ok := ctx.Deadline(); ok { // A call that runs out of time counts as lost, so give up just before.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Until(deadline)*9/10, errors.New("it did not start in time"))
		defer cancel()
	}
	for tries := 0; ; tries++ {
		if live := s.current(); live.alive() {
			live.calls.Add(1)
			return live, nil
		} else if tries == 2 { // The first update may have been of the old session.
			return nil, errors.New("it keeps ending")
		}
		u := s.update()
		select {
		case <-u.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if u.err != nil {
			return nil, u.err
		}
	}
}
