// Package local adds to an HTTP runtime what a model server on one's own machine calls for: it asks
// for the real context window, and notices a prompt that was cut to fit it.
package local

import (
	"context"
	"sync"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

const (
	// maxAge is how long an answer stands. A server may be restarted with another window.
	maxAge  = time.Minute
	askWait = 2 * time.Second
)

// A Runtime is a [runtimes.Runtime] for a local server.
type Runtime struct {
	*httpapi.Client
	server *Server

	mu    sync.Mutex
	known map[string]answer
}

type answer struct {
	facts runtimes.ModelFacts
	at    time.Time
}

// New asks nothing yet.
func New(client *httpapi.Client, server *Server) *Runtime {
	return &Runtime{Client: client, server: server, known: map[string]answer{}}
}

// Facts returns what the server last said of a model. It is first asked after a call, since until
// then the model may not be loaded, and has no window.
func (r *Runtime) Facts(model string) runtimes.ModelFacts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known[model].facts
}

// Stream implements [runtimes.Runtime] with one model call, and now and then a question that is free.
func (r *Runtime) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	result, err := r.Client.Stream(ctx, req, emit)
	if err != nil {
		if runtimes.AsFailure(err).Cause == runtimes.CauseOverflow {
			r.window(ctx, req.Model, 0) // for the caller to shorten the conversation by
		}
		return nil, err
	}
	window := r.window(ctx, req.Model, maxAge)
	if !r.server.cuts {
		return result, nil
	}
	if judge(req, result.Usage, window) == cut { // too grave a verdict to rest on an old answer
		window = r.window(ctx, req.Model, 0)
	}
	return settle(req, result, window)
}

// window asks again if the last answer is older than age. It returns zero if it is not known.
func (r *Runtime) window(ctx context.Context, model string, age time.Duration) int {
	r.mu.Lock()
	last, asked := r.known[model]
	r.mu.Unlock()
	if asked && time.Since(last.at) < age {
		return last.facts.ContextWindow
	}
	ctx, cancel := context.WithTimeout(ctx, askWait)
	defer cancel()
	// A server that will not say is no reason to fail the call, or to forget what it said before.
	if facts, err := r.server.ask(ctx, r.Client, model); err == nil && facts.ContextWindow > 0 {
		last.facts = facts
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known[model] = answer{last.facts, time.Now()}
	return last.facts.ContextWindow
}
