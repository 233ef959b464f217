package mcp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

var errSessionGone = errors.New("it no longer knows the session")

func overHTTP(cfg *Config, live *session) (sdk.Transport, error) {
	origin, err := url.Parse(cfg.URL)
	if err != nil {
		return nil, errors.New("its URL is malformed") // The error would quote it.
	}
	t := &roundTripper{origin: origin, headers: cfg.Headers, session: live}
	t.next = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: idleTimeout}
	var abort context.CancelFunc
	t.open, abort = context.WithCancel(context.Background())
	live.stop = func() error {
		abort()
		t.next.CloseIdleConnections()
		return nil
	}
	return &sdk.StreamableClientTransport{Endpoint: cfg.URL, HTTPClient: &http.Client{Transport: t}, MaxEventSize: maxMessageBytes}, nil
}

// idleTimeout is less than the five seconds after which Node and uvicorn close a connection. A call
// that crossed with that would have an unknown outcome.
const idleTimeout = 4 * time.Second

// A roundTripper adds the operator's headers, and keeps each call's [delivery].
type roundTripper struct {
	next    *http.Transport
	origin  *url.URL
	headers map[string]string
	session *session
	// open ends every request.
	open context.Context
}

func (t *roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != t.origin.Scheme || req.URL.Host != t.origin.Host {
		return nil, errors.New("it redirects to another host, which is not given the headers or the call")
	}
	delivery := deliveryOf(req.Context())
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { delivery.requests.Add(1) },
	}))
	forget := context.AfterFunc(t.open, cancel)
	release := func() { forget(); cancel() }
	req = req.Clone(ctx)
	for name, value := range t.headers {
		req.Header.Set(name, value)
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		release()
		return nil, err
	}

	if turnedAway(resp.StatusCode) {
		delivery.requests.Add(-1)
	}
	// The protocol says 404 for a session that has gone, and servers built from its examples say 400.
	gone := resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusBadRequest
	if gone && req.Method == http.MethodPost && req.Header.Get("Mcp-Session-Id") != "" {
		t.session.end(errSessionGone)
	}
	events := resp.StatusCode == http.StatusOK && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	answer := body{resp.Body, resp.Body, release}
	if !events || delivery.list {
		answer.Reader = http.MaxBytesReader(nil, resp.Body, maxMessageBytes)
	}
	if delivery.list {
		answer.Reader = &mendedBody{from: bufio.NewReader(answer.Reader), events: events}
	}
	resp.Body = answer
	return resp, nil
}

// turnedAway reports whether a status means that nothing was done. A timeout or a 5xx may come from
// a proxy that lost the answer.
func turnedAway(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect ||
		status >= http.StatusBadRequest && status <= http.StatusTooManyRequests && status != http.StatusRequestTimeout
}

type body struct {
	io.Reader
	closer  io.Closer
	release func()
}

func (b body) Close() error {
	defer b.release()
	return b.closer.Close()
}
