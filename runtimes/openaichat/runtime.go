// Package openaichat calls servers that speak OpenAI's Chat Completions API: OpenAI itself, and
// Ollama, llama.cpp, vLLM, OpenRouter and the like, each with its own departures from it.
package openaichat

import (
	"github.com/flowfleet/flowfleet/runtimes/endpoint"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// API is the name of the format that a [Runtime] speaks.
const API = "openai-chat"

// Config says how to reach a server.
type Config = endpoint.Config

// A Runtime is a runtimes.Runtime for one server. It also has the methods Models, which lists what
// the server offers, and CloseIdleConnections.
type Runtime struct{ *httpapi.Client }

// New returns a runtime for a server with no known departures from the API. It reads no key and
// opens no connection.
func New(cfg Config) (*Runtime, error) { return NewWithDialect(cfg, Dialect{}) }

// NewWithDialect is [New] for a server that has some.
func NewWithDialect(cfg Config, dialect Dialect) (*Runtime, error) {
	if err := dialect.check(); err != nil {
		return nil, err
	}
	client, err := httpapi.New(cfg, httpapi.Protocol{
		API: API, Title: "a Chat Completions", Path: "chat/completions", ModelsPath: "models",
		ReasonOptional: true,
		Encode:         dialect.encode,
		NewDecoder:     func(reply *httpapi.Reply) httpapi.Decoder { return &decoder{reply: reply} },
	})
	if err != nil {
		return nil, err
	}
	return &Runtime{client}, nil
}
