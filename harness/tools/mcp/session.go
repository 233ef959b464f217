package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A session is one life of a server's program, or one session with it over HTTP.
type session struct {
	*sdk.ClientSession
	// life ends when the session may take no more calls, and closed is closed once it is cleared away.
	life   context.Context
	end    context.CancelCauseFunc
	closed chan struct{}
	calls  atomic.Int64
	// stop releases the transport, and says why the server ended if that is known.
	stop func() error
}

func (s *session) alive() bool { return s != nil && s.life.Err() == nil }

func (s *Server) connect(ctx context.Context) (*session, error) {
	live := &session{closed: make(chan struct{})}
	live.life, live.end = context.WithCancelCause(s.life)
	transport, err := s.transport(live)
	if err != nil {
		live.end(err)
		return nil, err
	}
	// The SDK does not heed ctx in all that it waits for.
	keep := context.AfterFunc(ctx, func() { _ = live.stop() })
	live.ClientSession, err = sdk.NewClient(&sdk.Implementation{Name: "flowfleet", Version: "1"}, &sdk.ClientOptions{
		// No roots, and above all no sampling: that would be a model call outside the gate.
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { s.doubt() },
	}).Connect(ctx, transport, nil)
	keep()
	if err != nil {
		live.end(err)
		return nil, explain(ctx, err, live.stop())
	}

	s.working.Go(func() { live.end(cmp.Or(live.Wait(), errors.New("it ended the session"))) })
	s.working.Go(func() {
		defer close(live.closed)
		<-live.life.Done()
		if s.cfg.URL != "" {
			_ = live.Close() // This tells the server, if it is still there.
		}
		if why := cmp.Or(live.stop(), context.Cause(live.life)); s.life.Err() == nil {
			s.log.Warn("lost an MCP server", "error", s.cfg.redacted(why))
		}
	})
	return live, nil
}

func (s *Server) transport(live *session) (sdk.Transport, error) {
	if s.cfg.URL != "" {
		return overHTTP(&s.cfg, live)
	}
	return overStdio(&s.cfg, live)
}

// explain returns the most telling reason that a server did not start.
func explain(ctx context.Context, err, ended error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if ended == nil {
		return err
	}
	return fmt.Errorf("%w; %w", err, ended)
}

// A delivery counts the requests of one call that may have reached the server and been acted on.
// The transports keep it, since the SDK's errors do not tell.
type delivery struct {
	requests atomic.Int32
	// list means that the answers are lists of tools, which the transports give to [mendList].
	list bool
}

type deliveryKey struct{}

// deliveryOf returns the delivery of the call that ctx belongs to, or one that nobody reads.
func deliveryOf(ctx context.Context) *delivery {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		return d
	}
	return new(delivery)
}
