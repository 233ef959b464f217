package profile

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/openaichat"
)

// The APIs that a provider can have.
const (
	APIOpenAIChat = openaichat.API
	APIReplay     = "replay"
)

// Config describes one provider. Under the name of a preset, it adjusts that preset.
type Config struct {
	// API is [APIOpenAIChat] if empty.
	API     string
	BaseURL string
	// APIKeyEnv names the variable that holds the key. It is read for each call.
	APIKeyEnv string
	// AuthOrigin is the name that contracts check. Empty means the provider's.
	AuthOrigin string
	Headers    map[string]string
	// Timeout is the longest wait for a reply to begin or to grow.
	Timeout time.Duration
	// LimitField is the name under which the server reads the output limit: max_tokens (the
	// default, except for the preset openai) or max_completion_tokens.
	LimitField string
	// ExtraBody is a JSON object whose fields go in every request.
	ExtraBody jsontext.Value
	// AllowUnenforcedLimit lets a contract pass though the runtime cannot enforce its output limit.
	AllowUnenforcedLimit bool
	// File is the recording for [APIReplay].
	File   string
	Models map[string]runtimes.ModelFacts
}

// A FieldError is a setting that cannot work. It never repeats a value that may be a secret.
type FieldError struct {
	// Field is the key in YAML, such as base_url or models.m1.price.input. It is empty if the fault
	// is in the provider's name.
	Field string
	// Reason reads as what follows the key.
	Reason string
}

// Error returns the field and the reason.
func (e *FieldError) Error() string { return strings.TrimSpace(e.Field + " " + e.Reason) }

var (
	providerName = regexp.MustCompile(`^[^:\s\pC]+$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// Check returns a [*FieldError] if a provider's settings are wrong in themselves. It reads no file
// and no variable, so its answer is the same on every machine.
func Check(name string, c Config) error {
	if !providerName.MatchString(name) {
		return &FieldError{"", "needs a name without colons or spaces, to stand in PROVIDER:MODEL"}
	}
	var err error
	switch c.API {
	case "", APIOpenAIChat:
		err = checkChat(name, c)
	case APIReplay:
		err = checkReplay(c)
	default:
		err = &FieldError{"api", fmt.Sprintf("must be %s or %s, not %q", APIOpenAIChat, APIReplay, c.API)}
	}
	if err != nil {
		return err
	}
	for _, model := range slices.Sorted(maps.Keys(c.Models)) {
		if field := negativeFact(c.Models[model]); field != "" {
			return &FieldError{"models." + model + "." + field, "must be a number that is not negative"}
		}
	}
	return nil
}

func checkChat(name string, c Config) error {
	if c.File != "" {
		return &FieldError{"file", "needs api: " + APIReplay}
	}
	if c.BaseURL != "" {
		if _, err := openaichat.ParseBaseURL(c.BaseURL); err != nil {
			return &FieldError{"base_url", err.Error()}
		}
	} else if !IsPreset(name) {
		return &FieldError{"base_url", "is required, except for the presets " + strings.Join(slices.Sorted(maps.Keys(presets)), " and ")}
	}
	if c.APIKeyEnv != "" && !variableName.MatchString(c.APIKeyEnv) {
		return &FieldError{"api_key_env", "must be the name of an environment variable, such as MY_API_KEY, not the key itself"}
	}
	if err := openaichat.CheckHeaders(c.Headers); err != nil {
		return &FieldError{"headers", err.Error()}
	}
	if _, err := openaichat.ParseExtraBody(c.ExtraBody); err != nil {
		return &FieldError{"extra_body", err.Error()}
	}
	if c.Timeout < 0 {
		return &FieldError{"timeout", "must not be negative"}
	}
	switch openaichat.LimitField(c.LimitField) {
	case "", openaichat.MaxTokens, openaichat.MaxCompletionTokens:
		return nil
	}
	return &FieldError{"limit_field", fmt.Sprintf("must be %s or %s", openaichat.MaxTokens, openaichat.MaxCompletionTokens)}
}

func checkReplay(c Config) error {
	const unused = "has no use with api: " + APIReplay
	switch {
	case c.File == "":
		return &FieldError{"file", "is required with api: " + APIReplay}
	case c.BaseURL != "":
		return &FieldError{"base_url", unused}
	case c.APIKeyEnv != "":
		return &FieldError{"api_key_env", unused}
	case len(c.Headers) > 0:
		return &FieldError{"headers", unused}
	case c.Timeout != 0:
		return &FieldError{"timeout", unused}
	case len(c.ExtraBody) > 0:
		return &FieldError{"extra_body", unused}
	case c.LimitField != "":
		return &FieldError{"limit_field", unused}
	}
	return nil
}

// negativeFact returns the key of a fact that is no amount, or "" if there is none.
func negativeFact(facts runtimes.ModelFacts) string {
	bad := func(rate *float64) bool {
		return rate != nil && (*rate < 0 || math.IsNaN(*rate) || math.IsInf(*rate, 0))
	}
	switch price := facts.Price; {
	case facts.ContextWindow < 0:
		return "context_window"
	case facts.MaxOutputTokens < 0:
		return "max_output_tokens"
	case price == nil:
		return ""
	case bad(price.Input):
		return "price.input"
	case bad(price.Output):
		return "price.output"
	case bad(price.CacheRead):
		return "price.cache_read"
	case bad(price.CacheCreation):
		return "price.cache_creation"
	}
	return ""
}
