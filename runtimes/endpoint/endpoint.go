// Package endpoint holds the settings that the HTTP runtimes have in common.
package endpoint

import (
	"errors"
	"fmt"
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
	// BaseURL is what precedes /chat/completions, /responses or /messages, such as
	// http://127.0.0.1:8000/v1.
	BaseURL string
	// Name tells providers at one address apart. Opaque reasoning goes back only under the name that
	// it came from.
	Name string
	// Key returns the API key. It is called once for each request, and at no other time.
	Key func() (string, error)
	// KeyHeader is a header to carry the bare key, in place of the API's usual one.
	KeyHeader string
	// Headers go with every request. Their values are treated as secrets.
	Headers map[string]string
	// Timeout is the longest wait for the reply to begin or to grow. Keep-alives do not extend it.
	// Zero means [DefaultTimeout].
	Timeout time.Duration
	// ExtraBody is a JSON object whose fields go in every request, replacing any of the same name.
	ExtraBody jsontext.Value
	// NoPromptCache stops asking for prompts to be cached, where a provider has to be asked and
	// charges for it.
	NoPromptCache bool
	// Client replaces the built-in one. Its redirect policy is ignored: none is ever followed.
	Client *http.Client
	Hints  Hints
}

// Hints are the fixes that failures suggest. An empty one gets general advice.
type Hints struct {
	// Address is for a server that cannot be reached, or is not the right kind.
	Address string
	// Key is for credentials that the server refuses.
	Key string
	// Model is for a model that the server does not have. {model} stands for its name.
	Model string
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
		if strings.EqualFold(name, "messages") || strings.EqualFold(name, "input") {
			return nil, errors.New("must not replace the messages")
		}
	}
	return fields, nil
}
