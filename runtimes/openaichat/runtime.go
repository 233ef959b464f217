// Package openaichat calls servers that speak OpenAI's Chat Completions API: OpenAI itself, and
// Ollama, llama.cpp, vLLM, OpenRouter and the like, each with its own departures from it.
package openaichat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
)

// API is the name of the format that a [Runtime] speaks.
const API = "openai-chat"

// A Runtime is a [runtimes.Runtime] for one server.
type Runtime struct {
	client     *http.Client
	chatURL    string
	modelsURL  string
	header     http.Header
	key        func() (string, error)
	timeout    time.Duration
	limitField LimitField
	extra      map[string]jsontext.Value

	// For failures.
	address string // the base URL, without what may be secret
	secrets []string
	hints   Hints
}

// New checks the configuration. It reads no key and opens no connection.
func New(cfg Config) (*Runtime, error) {
	base, err := ParseBaseURL(cfg.BaseURL)
	if err != nil {
		return nil, fmt.Errorf("the base URL %w", err)
	}
	if err := CheckHeaders(cfg.Headers); err != nil {
		return nil, fmt.Errorf("the headers %w", err)
	}
	if cfg.Timeout < 0 {
		return nil, errors.New("the timeout must not be negative")
	}
	limitField := cmp.Or(cfg.LimitField, MaxTokens)
	if limitField != MaxTokens && limitField != MaxCompletionTokens {
		return nil, fmt.Errorf("the limit field must be %s or %s", MaxTokens, MaxCompletionTokens)
	}
	extra, err := ParseExtraBody(cfg.ExtraBody)
	if err != nil {
		return nil, fmt.Errorf("the extra body %w", err)
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"flowfleet"}}
	for name, value := range cfg.Headers {
		header.Set(name, value)
	}
	return &Runtime{
		client:     newClient(cfg.Client),
		chatURL:    base.JoinPath("chat/completions").String(),
		modelsURL:  base.JoinPath("models").String(),
		header:     header,
		key:        cfg.Key,
		timeout:    cmp.Or(cfg.Timeout, DefaultTimeout),
		limitField: limitField,
		extra:      extra,
		address:    (&url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}).String(),
		secrets:    secretsIn(base, cfg.Headers),
		hints:      cfg.Hints.withDefaults(),
	}, nil
}

// Stream implements [runtimes.Runtime] with at most one HTTP request. Cancelling ctx aborts the
// call, unless the reply is already whole: that has been paid for, and is returned.
func (r *Runtime) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	x, err := r.begin(ctx, req.Model)
	if err != nil {
		return nil, err
	}
	defer x.end()

	body, err := encodeRequest(req, r.limitField, r.extra)
	if err != nil {
		return nil, x.fail(runtimes.InvalidRequest, "the request cannot be written as JSON", "check the tool schemas and sampling settings", err.Error())
	}
	if req.BeforeSend != nil {
		if err := req.BeforeSend(runtimes.Payload{API: API, Body: body}); err != nil {
			return nil, err
		}
	}
	stream, err := x.send(http.MethodPost, r.chatURL, body)
	if err != nil {
		return nil, x.explain(err)
	}
	result, err := readReply(stream, req, emit, x.progressed)
	if err != nil {
		return nil, x.explain(err)
	}
	x.drain()
	return result, nil
}

// Capabilities implements [runtimes.Runtime].
func (*Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{OutputLimit: runtimes.Native}
}

// CloseIdleConnections closes the connections that are kept for later calls.
func (r *Runtime) CloseIdleConnections() { r.client.CloseIdleConnections() }
