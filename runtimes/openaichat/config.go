package openaichat

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"
)

// DefaultTimeout leaves room for a model that thinks at length without streaming its thoughts.
const DefaultTimeout = 10 * time.Minute

// Config says how to reach one server. Only BaseURL is required.
type Config struct {
	// BaseURL is what precedes /chat/completions, such as http://127.0.0.1:8000/v1.
	BaseURL string
	// Key returns the bearer token. It is called once for each request, and at no other time.
	Key func() (string, error)
	// Headers go with every request. Their values are treated as secrets.
	Headers map[string]string
	// Timeout is the longest wait for the reply to begin or to grow. Keep-alives do not extend it.
	// Zero means [DefaultTimeout].
	Timeout time.Duration
	// LimitField carries the output limit. Empty means [MaxTokens].
	LimitField LimitField
	// ExtraBody is a JSON object whose fields go in every request, replacing any of the same name.
	ExtraBody jsontext.Value
	// Client replaces the built-in one. Its redirect policy is ignored: none is ever followed.
	Client *http.Client
	Hints  Hints
}

// A LimitField is a name for the output limit. Some servers refuse one and others silently ignore
// the other, so it has to be chosen.
type LimitField string

// The names for the output limit.
const (
	MaxTokens           LimitField = "max_tokens"
	MaxCompletionTokens LimitField = "max_completion_tokens"
)

// Hints are the fixes that failures suggest. An empty one gets general advice.
type Hints struct {
	// Address is for a server that cannot be reached, or is not the right kind.
	Address string
	// Key is for credentials that the server refuses.
	Key string
	// Model is for a model that the server does not have. {model} stands for its name.
	Model string
}

func (h Hints) withDefaults() Hints {
	return Hints{
		Address: cmp.Or(h.Address, "check that the server is running and the base URL is right"),
		Key:     cmp.Or(h.Key, "check the API key"),
		Model:   cmp.Or(h.Model, "check the model's name"),
	}
}

// ParseBaseURL parses an http or https URL. Its error does not repeat the text, which may hold a
// password, and reads as what follows the name of a setting.
func ParseBaseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("must be an http or https URL, such as http://127.0.0.1:8000/v1")
	}
	return u, nil
}

// CheckHeaders reports a header that HTTP cannot carry, without showing its value. Its error reads
// as what follows the name of a setting.
func CheckHeaders(headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("must have names without spaces, colons or other separators")
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("must not have a line break or control character in the value of %s", name)
		}
	}
	return nil
}

// ParseExtraBody splits extra fields by name. Its error reads as what follows the name of a setting.
func ParseExtraBody(body jsontext.Value) (fields map[string]jsontext.Value, err error) {
	if len(body) > 0 && (json.Unmarshal(body, &fields) != nil || fields == nil) {
		return nil, errors.New("must be a JSON object")
	}
	for name := range fields {
		if strings.EqualFold(name, "messages") {
			return nil, errors.New("must not replace the messages")
		}
	}
	return fields, nil
}

func newClient(custom *http.Client) *http.Client {
	var client http.Client
	if custom != nil {
		client = *custom
	} else {
		client.Transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 30 * time.Second,
			ForceAttemptHTTP2:   true,
			// Over HTTP/1 each call in flight has a connection, and the next call should find it.
			MaxIdleConnsPerHost: 1 << 14,
			IdleConnTimeout:     90 * time.Second,
			// Compression makes proxies hold a stream back.
			DisableCompression: true,
		}
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}
