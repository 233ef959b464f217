// Package httpapi is what the HTTP runtimes share: the exchange with its watchdog, the reading of a
// stream, the judging of a reply, and failures that name a fix and hold no secret. A runtime adds
// only its [Protocol].
package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/endpoint"
)

// A Protocol is the format of one API.
type Protocol struct {
	// API is its name in a [runtimes.Payload], and Title in a message.
	API, Title string
	// Path follows the base URL, as does ModelsPath for the list of models.
	Path, ModelsPath string
	// KeyHeader carries the bare key. Empty means a bearer token.
	KeyHeader string
	Header    http.Header
	// ReasonOptional lets a response that ends in good order do without a stop reason, if it
	// shows in another way how the reply ended.
	ReasonOptional bool

	// Encode returns the body of a request. A [*runtimes.Failure] from it is passed on as it is.
	Encode     func(*Draft) ([]byte, error)
	NewDecoder func(*Reply) Decoder
}

// A Client is a [runtimes.Runtime] for one server.
type Client struct {
	protocol Protocol
	config   endpoint.Config // with defaults filled in
	http     *http.Client
	base     *url.URL
	callURL  string
	header   http.Header
	extra    map[string]jsontext.Value

	// For failures.
	address string // the base URL, without what may be secret
	secrets []string
}

// New checks the configuration. It reads no key and opens no connection.
func New(cfg endpoint.Config, protocol Protocol) (*Client, error) {
	base, err := endpoint.ParseBaseURL(cfg.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("the base URL %w", err)
	}
	if err := endpoint.CheckHeaders(cfg.Headers); err != nil {
		return nil, fmt.Errorf("the headers %w", err)
	}
	if cfg.Timeout < 0 {
		return nil, errors.New("the timeout must not be negative")
	}
	extra, err := endpoint.ParseExtraBody(cfg.ExtraBody)
	if err != nil {
		return nil, fmt.Errorf("the extra body %w", err)
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"flowfleet"}}
	maps.Copy(header, protocol.Header)
	for name, value := range cfg.Headers {
		header.Set(name, value)
	}
	cfg.KeyHeader = cmp.Or(cfg.KeyHeader, protocol.KeyHeader)
	cfg.Timeout = cmp.Or(cfg.Timeout, endpoint.DefaultTimeout)
	cfg.Hints = endpoint.Hints{
		Address: cmp.Or(cfg.Hints.Address, "check that the server is running and the base URL is right"),
		Key:     cmp.Or(cfg.Hints.Key, "check the API key"),
		Model:   cmp.Or(cfg.Hints.Model, "check the model's name"),
	}
	return &Client{
		protocol: protocol,
		config:   cfg,
		http:     newHTTPClient(cfg.Client),
		base:     base,
		callURL:  base.JoinPath(protocol.Path).String(),
		header:   header,
		extra:    extra,
		address:  (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}).String(),
		secrets:  secretsIn(base, cfg.Headers),
	}, nil
}

// Stream implements [runtimes.Runtime] with at most one HTTP request. Cancelling ctx aborts the
// call, unless the reply is already whole: that has been paid for, and is returned.
func (c *Client) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	if err := req.Check(); err != nil {
		return nil, err
	}
	x, err := c.begin(ctx, req.Model)
	if err != nil {
		return nil, err
	}
	defer x.end()

	draft := &Draft{Request: req, Origin: c.origin(req.Model), Cache: !c.config.NoPromptCache, extra: c.extra}
	body, err := c.protocol.Encode(draft)
	if refusal, ok := errors.AsType[*runtimes.Failure](err); ok {
		return nil, refusal
	} else if err != nil {
		return nil, x.fail(runtimes.InvalidRequest, "the request cannot be written as JSON", "check the tool schemas and sampling settings", err.Error())
	}
	if req.BeforeSend != nil {
		if err := req.BeforeSend(runtimes.Payload{API: c.protocol.API, Body: body}); err != nil {
			return nil, err
		}
	}

	start := time.Now()
	reply := &Reply{draft: draft, emit: emit}
	result, err := x.call(body, reply)
	if err != nil {
		failure := x.explain(err)
		failure.Usage = reply.Usage
		return nil, failure
	}
	result.Latency = time.Since(start)
	x.drain()
	req.Scratch.Keep(draft.body) // only now, since the transport may go on reading that of a failed call
	return result, nil
}

// origin names who can read a model's opaque reasoning. One host may front several providers, by
// path or by key. It is stored, so it leaves out the URL's user and query.
func (c *Client) origin(model string) string {
	return strings.Join([]string{c.protocol.API, c.config.Name, c.base.Host + strings.TrimRight(c.base.Path, "/"), model}, " ")
}

// Capabilities implements [runtimes.Runtime].
func (*Client) Capabilities() runtimes.Capabilities { return Capabilities() }

// Capabilities returns what every HTTP runtime can do.
func Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		OutputLimit: runtimes.Native, StructuredTools: runtimes.Native,
		FreeToolChoice: true, Streaming: true, Images: true, Abort: true, Usage: true,
	}
}

// CloseIdleConnections closes the connections that are kept for later calls.
func (c *Client) CloseIdleConnections() { c.http.CloseIdleConnections() }
