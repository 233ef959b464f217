package openaichat

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/flowfleet/flowfleet/runtimes"
)

const (
	// trailerWait is how long a finished reply waits for what trails it: the usage, or the text of
	// an error whose status is already known.
	trailerWait = 5 * time.Second
	// drainWait is the most that a call spends on saving its connection.
	drainWait = 100 * time.Millisecond

	maxErrorBody = 64 << 10
)

var errSilent = errors.New("no progress before the timeout")

// An exchange is one HTTP request, from reading the key to closing the response.
type exchange struct {
	rt       *Runtime
	model    string
	key      string
	caller   context.Context
	ctx      context.Context // ends with caller, or when the watchdog fires
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	body     io.ReadCloser
}

// begin reads the key. If it succeeds, the caller must call end.
func (r *Runtime) begin(ctx context.Context, model string) (*exchange, error) {
	x := &exchange{rt: r, model: model, caller: ctx}
	if ctx.Err() != nil {
		return nil, aborted()
	}
	if r.key != nil {
		var err error
		if x.key, err = r.key(); err != nil {
			if failure, ok := errors.AsType[*runtimes.Failure](err); ok {
				return nil, failure
			}
			return nil, &runtimes.Failure{Code: runtimes.AuthenticationFailed, Message: x.excerpt(err.Error())}
		}
		if !httpguts.ValidHeaderFieldValue(x.key) {
			return nil, x.fail(runtimes.AuthenticationFailed, "the API key holds a line break or control character", r.hints.Key, "")
		}
	}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.watchdog = time.AfterFunc(r.timeout, func() { x.cancel(errSilent) })
	return x, nil
}

// send returns the body of a successful response, or a [*serverError] for any other.
func (x *exchange) send(method, url string, body []byte) (io.Reader, error) {
	req, err := http.NewRequestWithContext(x.ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// With a way to rewind the body, net/http would send some requests again on its own.
	req.GetBody = nil
	maps.Copy(req.Header, x.rt.header)
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	if x.key != "" {
		req.Header.Set("Authorization", "Bearer "+x.key)
	}
	resp, err := x.rt.client.Do(req) //nolint:bodyclose // end closes it
	if err != nil {
		return nil, err
	}
	x.body = resp.Body
	if resp.StatusCode/100 == 2 {
		return resp.Body, nil
	}
	x.progressed(true)
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status is news enough
	refusal := parseServerError(text)
	refusal.status, refusal.inReply = resp.StatusCode, false
	refusal.retryAfter = retryAfter(resp.Header)
	return nil, refusal
}

// progressed gives the server more time.
func (x *exchange) progressed(finished bool) {
	if finished {
		x.watchdog.Reset(min(trailerWait, x.rt.timeout))
	} else {
		x.watchdog.Reset(x.rt.timeout)
	}
}

// drain reads to the end of the response, without which net/http drops the connection.
func (x *exchange) drain() {
	x.watchdog.Reset(drainWait)
	_, _ = io.Copy(io.Discard, x.body)
}

func (x *exchange) end() {
	x.watchdog.Stop()
	if x.body != nil {
		_ = x.body.Close()
	}
	x.cancel(nil)
}
