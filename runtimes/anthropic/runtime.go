// Package anthropic calls Anthropic's Messages API, and the servers that imitate it.
package anthropic

import (
	"net/http"

	"github.com/flowfleet/flowfleet/runtimes/endpoint"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

// API is the name of the format that a [Runtime] speaks.
const API = "anthropic"

// Config says how to reach a server. Anthropic's own BaseURL is https://api.anthropic.com/v1.
type Config = endpoint.Config

// A Runtime is a runtimes.Runtime for one server. It also has the methods Models, which lists what
// the server offers, and CloseIdleConnections.
type Runtime struct{ *httpapi.Client }

// New checks the configuration. It reads no key and opens no connection.
func New(cfg Config) (*Runtime, error) {
	client, err := httpapi.New(cfg, httpapi.Protocol{
		API: API, Title: "an Anthropic Messages", Path: "messages", ModelsPath: "models?limit=1000",
		KeyHeader:  "X-Api-Key",
		Header:     http.Header{"Anthropic-Version": {"2023-06-01"}},
		Encode:     encode,
		NewDecoder: func(reply *httpapi.Reply) httpapi.Decoder { return &decoder{reply: reply} },
	})
	if err != nil {
		return nil, err
	}
	return &Runtime{client}, nil
}
