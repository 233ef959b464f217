// Package openairesponses calls OpenAI's Responses API, and the servers that imitate it. It asks the
// server to store nothing: every request holds the whole conversation, with the model's reasoning
// in its encrypted form.
package openairesponses

import (
	"github.com/flowfleet/flowfleet/runtimes/endpoint"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// API is the name of the format that a [Runtime] speaks.
const API = "openai-responses"

// Config says how to reach a server. OpenAI's own BaseURL is https://api.openai.com/v1.
type Config = endpoint.Config

// A Runtime is a runtimes.Runtime for one server. It also has the methods Models, which lists what
// the server offers, and CloseIdleConnections.
type Runtime struct{ *httpapi.Client }

// New checks the configuration. It reads no key and opens no connection.
func New(cfg Config) (*Runtime, error) {
	client, err := httpapi.New(cfg, httpapi.Protocol{
		API: API, Title: "a Responses", Path: "responses", ModelsPath: "models",
		Encode:     encode,
		NewDecoder: func(reply *httpapi.Reply) httpapi.Decoder { return &decoder{reply: reply} },
	})
	if err != nil {
		return nil, err
	}
	return &Runtime{client}, nil
}
