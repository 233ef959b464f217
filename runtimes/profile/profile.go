// Package profile builds providers from their settings, and knows the ones that need none.
package profile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/openaichat"
	"github.com/flowfleet/flowfleet/runtimes/replay"
)

// Build returns the configured providers and the presets, by name. It reads recordings, but no key,
// and opens no connection. The providers keep getenv, and call it concurrently for their keys.
func Build(configs map[string]Config, getenv func(string) string) (map[string]runtimes.Provider, error) {
	providers := make(map[string]runtimes.Provider, len(configs)+len(presets))
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		c := configs[name]
		rt, err := newRuntime(name, c, getenv)
		if err != nil {
			return nil, fmt.Errorf("provider %s: %w", name, err)
		}
		providers[name] = runtimes.Provider{Runtime: rt, AuthOrigin: c.AuthOrigin, AllowUnenforcedLimit: c.AllowUnenforcedLimit, Models: maps.Clone(c.Models)}
	}
	for name := range presets {
		if _, configured := configs[name]; configured {
			continue
		}
		rt, err := newRuntime(name, Config{}, getenv)
		if err != nil {
			// The variable may be meant for another program, so only a call should trip over it.
			rt = unusable{err}
		}
		providers[name] = runtimes.Provider{Runtime: rt}
	}
	return providers, nil
}

func newRuntime(name string, c Config, getenv func(string) string) (runtimes.Runtime, error) {
	if err := Check(name, c); err != nil {
		return nil, err
	}
	if c.API == APIReplay {
		return replay.Open(c.File)
	}
	cfg, err := chatConfig(name, c, getenv)
	if err != nil {
		return nil, err
	}
	return openaichat.New(cfg)
}

// chatConfig lays the settings over the preset of the same name, if there is one.
func chatConfig(name string, c Config, getenv func(string) string) (openaichat.Config, error) {
	p := presets[name]
	cfg := openaichat.Config{
		BaseURL:    c.BaseURL,
		Headers:    c.Headers,
		Timeout:    c.Timeout,
		ExtraBody:  c.ExtraBody,
		LimitField: cmp.Or(openaichat.LimitField(c.LimitField), p.limitField),
		Hints:      p.hints,
	}
	keyEnv := cmp.Or(c.APIKeyEnv, p.keyEnv)
	if c.BaseURL == "" {
		var err error
		if cfg.BaseURL, err = p.address(getenv); err != nil {
			return cfg, fmt.Errorf("%s %w", p.urlEnv, err)
		}
	} else {
		cfg.Hints.Address = fmt.Sprintf("check that the server is running, and the base_url of provider %s", name)
		if strings.TrimRight(c.BaseURL, "/") != p.baseURL {
			keyEnv = c.APIKeyEnv // the preset's key is not for another server
		}
	}
	if keyEnv == "" {
		cfg.Hints.Key = fmt.Sprintf("give provider %s an api_key_env, naming the variable that holds its key", name)
		return cfg, nil
	}
	cfg.Hints.Key = "check the key in " + keyEnv
	cfg.Key = func() (string, error) {
		if key := strings.TrimSpace(getenv(keyEnv)); key != "" {
			return key, nil
		}
		message := fmt.Sprintf("provider %s has no API key; set %s", name, keyEnv)
		return "", &runtimes.Failure{Code: runtimes.AuthenticationFailed, Message: message}
	}
	return cfg, nil
}

// address returns the preset's base URL. Its error reads as what follows the variable's name.
func (p preset) address(getenv func(string) string) (address string, err error) {
	address = strings.TrimSpace(getenv(p.urlEnv))
	if address == "" {
		return p.baseURL, nil
	}
	if p.toURL != nil {
		if address, err = p.toURL(address); err != nil {
			return "", err
		}
	}
	_, err = openaichat.ParseBaseURL(address)
	return address, err
}

// unusable is a preset whose variable is bad. It sends nothing, and says why.
type unusable struct{ cause error }

func (u unusable) Stream(context.Context, *runtimes.Request, func(runtimes.Delta)) (*runtimes.Result, error) {
	return nil, &runtimes.Failure{Code: runtimes.InvalidRequest, Message: u.cause.Error()}
}

func (unusable) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{OutputLimit: runtimes.Native}
}
