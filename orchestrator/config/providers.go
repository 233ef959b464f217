package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/profile"
)

// maxPrice, in USD per million tokens, is far above any real price.
const maxPrice = 1e6

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// A provider is an entry of providers, with its address, headers and env not yet expanded.
type provider struct {
	name    string
	source  value
	config  profile.Config
	baseURL template
	headers map[string]template
	env     map[string]template
}

// Providers returns the file's providers by name, with ${VAR} expanded in their addresses,
// headers and env. A preset that the file does not mention is not among them.
func (c *Config) Providers() (map[string]profile.Config, error) {
	configs := make(map[string]profile.Config, len(c.providers))
	for _, p := range c.providers {
		var err error
		if p.config.BaseURL, err = p.baseURL.expand(c.getenv); err != nil {
			return nil, err
		}
		// Or a preset would fall back to its own address, and take the prompts there.
		if p.config.BaseURL == "" && p.baseURL.text != "" {
			return nil, p.baseURL.at.errorf("%s is set, but empty", p.baseURL.text)
		}
		if p.config.Headers, err = expandAll(p.headers, c.getenv); err != nil {
			return nil, err
		}
		if p.config.Env, err = expandAll(p.env, c.getenv); err != nil {
			return nil, err
		}
		if err := p.check(); err != nil {
			return nil, err
		}
		configs[p.name] = p.config
	}
	return configs, nil
}

func (c *Config) addProvider(name string, v value) error {
	p := provider{name: name, source: v}
	err := v.decode(keys{
		"preset":                 into(&p.config.Preset, value.word),
		"api":                    into(&p.config.API, value.word),
		"base_url":               into(&p.baseURL, value.address),
		"api_key_env":            into(&p.config.APIKeyEnv, value.word),
		"auth_origin":            into(&p.config.AuthOrigin, value.word),
		"headers":                into(&p.headers, mapOf(checkHeaderName, value.header)),
		"timeout":                into(&p.config.Timeout, value.duration),
		"limit_field":            into(&p.config.LimitField, value.word),
		"reasoning_field":        into(&p.config.ReasoningField, value.word),
		"prompt_cache":           into(&p.config.NoPromptCache, value.negated),
		"command":                into(&p.config.Command, c.argv),
		"cwd":                    into(&p.config.Dir, c.path),
		"env":                    into(&p.env, mapOf(checkEnvName, value.template)),
		"structured_output":      into(&p.config.StructuredOutput, value.word),
		"extra_body":             into(&p.config.ExtraBody, value.extraBody),
		"allow_unenforced_limit": into(&p.config.AllowUnenforcedLimit, value.boolean),
		"file":                   into(&p.config.File, c.path),
		"models":                 into(&p.config.Models, mapOf(checkModelName, value.modelFacts)),
		"limits":                 into(&p.config.Limits, value.providerLimits),
	})
	if err != nil {
		return err
	}
	c.providers = append(c.providers, p)
	return p.draft().check()
}

// draft returns p as far as it can be checked without the environment.
func (p provider) draft() provider {
	if p.config.BaseURL = p.baseURL.text; variable.MatchString(p.baseURL.text) {
		p.config.BaseURL = "https://unexpanded.invalid"
	}
	p.config.Headers, p.config.Env = unexpanded(p.headers), unexpanded(p.env)
	return p
}

func unexpanded(templates map[string]template) map[string]string {
	texts := make(map[string]string, len(templates))
	for name, t := range templates {
		texts[name] = t.text
	}
	return texts
}

// check gives the line of a field that the profile refuses.
func (p provider) check() error {
	err := profile.Check(p.name, p.config)
	fault, ok := errors.AsType[*profile.FieldError](err)
	if !ok {
		return p.source.wrap(err)
	}
	return p.source.find(fault.Field).errorf("%s", fault.Reason)
}

// find returns the place of a dotted path below v, on the line of as much of it as is there.
func (v value) find(path string) place {
	if field, ok := v.get(path); ok {
		return field.place
	}
	key, rest, _ := strings.Cut(path, ".")
	if field, ok := v.get(key); ok {
		return field.find(rest)
	}
	if path == "" {
		return v.place
	}
	return v.child(path, v.line)
}

func (v value) address() (template, error) {
	if _, err := v.word(); err != nil {
		return template{}, err
	}
	return v.template()
}

func (v value) header() (template, error) {
	if strings.Contains(v.text, noBreakSpace) {
		return template{}, v.errorf("has a no-break space (U+00A0), which a server will not take for a space")
	}
	return v.template()
}

// negated reads a switch that is on unless the file turns it off.
func (v value) negated() (bool, error) {
	on, err := v.boolean()
	return !on, err
}

func (v value) providerLimits() (limits runtimes.Limits, err error) {
	err = v.decode(keys{
		"max_concurrent":      into(&limits.Concurrent, value.limit),
		"requests_per_minute": into(&limits.RequestsPerMinute, value.limit),
		"tokens_per_minute":   into(&limits.TokensPerMinute, value.limit),
	})
	return limits, err
}

func (v value) modelFacts() (facts runtimes.ModelFacts, err error) {
	var vision *bool
	err = v.decode(keys{
		"context_window":    into(&facts.ContextWindow, value.limit),
		"max_output_tokens": into(&facts.MaxOutputTokens, value.limit),
		"price":             into(&facts.Price, optional(value.price)),
		"vision":            into(&vision, optional(value.boolean)),
	})
	if vision != nil {
		facts.Vision, facts.TextOnly = *vision, !*vision
	}
	return facts, err
}

func (v value) price() (price runtimes.Price, err error) {
	rate := optional(upTo(maxPrice))
	err = v.decode(keys{
		"input":          into(&price.Input, rate),
		"output":         into(&price.Output, rate),
		"cache_read":     into(&price.CacheRead, rate),
		"cache_creation": into(&price.CacheCreation, rate),
	})
	return price, err
}

func (v value) extraBody() (jsontext.Value, error) {
	if v.kind != mapKind {
		return nil, v.errorf("must be a map of fields, such as {top_k: 40}")
	}
	return v.asJSON()
}

func checkHeaderName(name string) error {
	if !headerName.MatchString(name) {
		return errors.New("is not one that an HTTP header can have; write Name: value")
	}
	return nil
}

func checkModelName(name string) error {
	if name == "" {
		return errors.New("cannot be empty")
	}
	return nil
}
