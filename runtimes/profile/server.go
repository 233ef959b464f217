package profile

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/anthropic"
	"github.com/flowfleet/flowfleet/runtimes/endpoint"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
	"github.com/flowfleet/flowfleet/runtimes/openaichat"
	"github.com/flowfleet/flowfleet/runtimes/openairesponses"
)

func (e entry) server(getenv func(string) string) (*httpapi.Client, error) {
	cfg, err := e.endpoint(getenv)
	if err != nil {
		return nil, err
	}
	switch e.API {
	case APIAnthropic:
		return clientOf(anthropic.New(cfg))
	case APIOpenAIResponses:
		return clientOf(openairesponses.New(cfg))
	}
	dialect := e.preset.dialect
	if e.preset.local != nil {
		dialect.LimitField = openaichat.MaxTokens // whatever a model is called there
	}
	dialect.LimitField = cmp.Or(openaichat.LimitField(e.LimitField), dialect.LimitField)
	dialect.ReasoningField = cmp.Or(openaichat.ReasoningField(e.ReasoningField), dialect.ReasoningField)
	return clientOf(openaichat.NewWithDialect(cfg, dialect))
}

// wrapper is what each HTTP runtime is made of.
type wrapper = struct{ *httpapi.Client }

func clientOf[R ~wrapper](rt *R, err error) (*httpapi.Client, error) {
	if err != nil {
		return nil, err
	}
	return wrapper(*rt).Client, nil
}

// endpoint lays the settings over the preset.
func (e entry) endpoint(getenv func(string) string) (endpoint.Config, error) {
	p := e.preset
	cfg := endpoint.Config{
		BaseURL:       e.BaseURL,
		Name:          e.name,
		KeyHeader:     p.keyHeader,
		Headers:       e.Headers,
		Timeout:       e.Timeout,
		ExtraBody:     e.ExtraBody,
		NoPromptCache: e.NoPromptCache,
		Hints:         p.hints,
	}
	keyEnv := cmp.Or(e.APIKeyEnv, p.keyEnv)
	if e.BaseURL == "" {
		var err error
		if cfg.BaseURL, err = p.address(getenv); err != nil {
			return cfg, fmt.Errorf("%s %w", p.urlEnv, err)
		}
		cfg.Hints.Address = cmp.Or(p.hints.Address, "check the network")
	} else {
		if e.API == APIAnthropic {
			cfg.BaseURL = withDefaultPath(e.BaseURL, "/v1") // as in ANTHROPIC_BASE_URL
		}
		cfg.Hints.Address = fmt.Sprintf("check that the server is running, and the base_url of provider %s", e.name)
		if strings.TrimRight(cfg.BaseURL, "/") != p.baseURL {
			keyEnv = e.APIKeyEnv // the preset's key is not for another server
		}
	}
	if keyEnv == "" {
		cfg.Hints.Key = fmt.Sprintf("give provider %s an api_key_env, naming the variable that holds its key", e.name)
		return cfg, nil
	}
	cfg.Hints.Key = "check the key in " + keyEnv
	cfg.Key = func() (string, error) {
		if key := strings.TrimSpace(getenv(keyEnv)); key != "" || p.keyOptional && e.APIKeyEnv == "" {
			return key, nil
		}
		return "", runtimes.Failf(runtimes.AuthenticationFailed, "provider %s has no API key; set %s", e.name, keyEnv)
	}
	return cfg, nil
}

// withDefaultPath gives a path to a URL that has none.
func withDefaultPath(address, path string) string {
	u, err := endpoint.ParseBaseURL(address)
	if err != nil || strings.Trim(u.Path, "/") != "" {
		return address
	}
	return u.JoinPath(path).String()
}

// address returns the preset's base URL. Its error reads as what follows the variable's name.
func (p preset) address(getenv func(string) string) (address string, err error) {
	if p.urlEnv != "" {
		address = strings.TrimSpace(getenv(p.urlEnv))
	}
	switch {
	case address == "" && p.baseURL == "":
		return "", errors.New("is not set, and the provider has no base_url")
	case address == "":
		return p.baseURL, nil
	case p.toURL != nil:
		if address, err = p.toURL(address); err != nil {
			return "", err
		}
	}
	_, err = endpoint.ParseBaseURL(address)
	return address, err
}
