package profile

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes/openaichat"
)

// A preset is a provider that works without configuration.
type preset struct {
	baseURL string
	// urlEnv names a variable that replaces baseURL. toURL, if set, converts its value.
	urlEnv     string
	toURL      func(string) (string, error)
	keyEnv     string
	limitField openaichat.LimitField
	hints      openaichat.Hints
	// listsAll means that an empty list of models is the truth, not a lack of support.
	listsAll bool
}

var presets = map[string]preset{
	"openai": {
		baseURL:    "https://api.openai.com/v1",
		urlEnv:     "OPENAI_BASE_URL",
		keyEnv:     "OPENAI_API_KEY",
		limitField: openaichat.MaxCompletionTokens,
		hints:      openaichat.Hints{Address: "check the network, and OPENAI_BASE_URL if it is set"},
	},
	"ollama": {
		baseURL:    "http://127.0.0.1:11434/v1",
		urlEnv:     "OLLAMA_HOST",
		toURL:      ollamaURL,
		limitField: openaichat.MaxTokens,
		hints: openaichat.Hints{
			Address: "start it with `ollama serve`, or set OLLAMA_HOST to where it runs",
			Model:   "get it with `ollama pull {model}`",
		},
		listsAll: true,
	},
}

// IsPreset reports whether a provider of this name exists without being configured.
func IsPreset(name string) bool {
	_, ok := presets[name]
	return ok
}

// ollamaURL reads OLLAMA_HOST as Ollama does, so that we call where it listens. The form is
// [SCHEME://][HOST][:PORT][/PATH], perhaps in quotes. A missing or unusable port is the scheme's,
// or 11434 if there is no scheme.
func ollamaURL(value string) (string, error) {
	value = strings.Trim(value, "\"' \t\r\n")
	if value == "ollama.com" {
		value = "https://ollama.com"
	}
	scheme, port := "http", "11434"
	if given, rest, ok := strings.Cut(value, "://"); ok {
		scheme, value = strings.ToLower(given), rest
		if port, ok = map[string]string{"http": "80", "https": "443"}[scheme]; !ok {
			return "", errors.New("must be a host, HOST:PORT, or an http or https URL")
		}
	}
	address, path, _ := strings.Cut(value, "/")
	host, given, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	} else if _, err := strconv.ParseUint(given, 10, 16); err == nil {
		port = given
	}
	// The server reads the same variable, and to it these mean every interface.
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsUnspecified() {
		host = "127.0.0.1"
		if ip.Is6() {
			host = "::1"
		}
	}
	base := strings.TrimRight(scheme+"://"+net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)+"/"+path, "/")
	return base + "/v1", nil
}
