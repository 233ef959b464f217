package httpapi

import (
	"bytes"
	"cmp"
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
	client   *Client
	model    string
	key      string
	caller   context.Context
	ctx      context.Context // ends with caller, or when the watchdog fires
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	body     io.ReadCloser
}

// begin reads the key. If it succeeds, the caller must call end.
func (c *Client) begin(ctx context.Context, model string) (*exchange, error) {
	x := &exchange{client: c, model: model, caller: ctx}
	if ctx.Err() != nil {
		return nil, runtimes.Cancelled()
	}
	if c.config.Key != nil {
		var err error
		if x.key, err = c.config.Key(); err != nil {
			if failure, ok := errors.AsType[*runtimes.Failure](err); ok {
				return nil, failure
			}
			return nil, &runtimes.Failure{Code: runtimes.AuthenticationFailed, Message: x.excerpt(err.Error())}
		}
		if !httpguts.ValidHeaderFieldValue(x.key) {
			return nil, x.fail(runtimes.AuthenticationFailed, "the API key holds a line break or control character", c.config.Hints.Key, "")
		}
	}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.watchdog = time.AfterFunc(c.config.Timeout, func() { x.cancel(errSilent) })
	return x, nil
}

// call sends a request for a reply, and reads and judges what comes back.
func (x *exchange) call(body []byte, reply *Reply) (*runtimes.Result, error) {
	response, err := x.send(http.MethodPost, x.client.callURL, body)
	if err != nil {
		return nil, err
	}
	protocol := &x.client.protocol
	stream := streamReader{reply: reply, decoder: protocol.NewDecoder(reply)}
	if err := stream.read(response, x.progressed); err != nil {
		return nil, err
	}
	if reply.stop == "" && protocol.ReasonOptional {
		reply.inferStop(stream.document)
	}
	return reply.result()
}

// send returns the body of a successful response, or a [*ServerError] for any other.
func (x *exchange) send(method, url string, body []byte) (io.Reader, error) {
	req, err := http.NewRequestWithContext(x.ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// With a way to rewind the body, net/http would send some requests again on its own.
	req.GetBody = nil
	maps.Copy(req.Header, x.client.header)
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	if name := x.client.config.KeyHeader; x.key != "" && name != "" {
		req.Header.Set(name, x.key)
	} else if x.key != "" {
		req.Header.Set("Authorization", "Bearer "+x.key)
	}
	resp, err := x.client.http.Do(req) //nolint:bodyclose // end closes it
	if err != nil {
		return nil, err
	}
	x.body = resp.Body
	if resp.StatusCode/100 == 2 {
		return resp.Body, nil
	}
	x.progressed(true)
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status is news enough
	refusal := ParseError(text)
	refusal.status, refusal.inReply = resp.StatusCode, false
	refusal.retryAfter = cmp.Or(retryAfter(resp.Header), refusal.retryAfter)
	return nil, refusal
}

// progressed gives the server more time.
func (x *exchange) progressed(finished bool) {
	if finished {
		x.watchdog.Reset(min(trailerWait, x.client.config.Timeout))
	} else {
		x.watchdog.Reset(x.client.config.Timeout)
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
