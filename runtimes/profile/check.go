package profile

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/endpoint"
	"github.com/flowfleet/flowfleet/runtimes/openaichat"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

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
	if c.Preset != "" && !IsPreset(c.Preset) {
		return &FieldError{"preset", fmt.Sprintf("must be one of %s, not %.64q", presetNames(), c.Preset)}
	}
	e := resolve(name, c)
	if all := slices.Concat(httpAPIs, programAPIs, []string{APIReplay}); !slices.Contains(all, e.API) {
		return &FieldError{"api", fmt.Sprintf("must be one of %s, not %.64q", strings.Join(all, ", "), e.API)}
	}
	if err := cmp.Or(e.checkUse(), e.checkRequired(), e.checkValues()); err != nil {
		return err
	}
	for _, model := range slices.Sorted(maps.Keys(c.Models)) {
		if field := negativeFact(c.Models[model]); field != "" {
			return &FieldError{"models." + model + "." + field, "must be a number that is not negative"}
		}
	}
	return nil
}

// checkUse refuses a setting that the API would ignore.
func (e entry) checkUse() error {
	for _, key := range []struct {
		name string
		set  bool
		apis []string
	}{
		{"base_url", e.BaseURL != "", httpAPIs},
		{"api_key_env", e.APIKeyEnv != "", httpAPIs},
		{"headers", len(e.Headers) > 0, httpAPIs},
		{"extra_body", len(e.ExtraBody) > 0, httpAPIs},
		{"prompt_cache", e.NoPromptCache, []string{APIAnthropic, APIOpenAIChat}},
		{"limit_field", e.LimitField != "", []string{APIOpenAIChat}},
		{"reasoning_field", e.ReasoningField != "", []string{APIOpenAIChat}},
		{"timeout", e.Timeout != 0, slices.Concat(httpAPIs, programAPIs)},
		{"command", len(e.Command) > 0, programAPIs},
		{"cwd", e.Dir != "", programAPIs},
		{"env", len(e.Env) > 0, programAPIs},
		{"structured_output", e.StructuredOutput != "", []string{APIOpenCode, APIProcess}},
		{"file", e.File != "", []string{APIReplay}},
	} {
		if key.set && !slices.Contains(key.apis, e.API) {
			return &FieldError{key.name, fmt.Sprintf("has no use with api: %s, only with %s", e.API, strings.Join(key.apis, ", "))}
		}
	}
	return nil
}

func (e entry) checkRequired() error {
	switch {
	case e.API == APIReplay && e.File == "":
		return &FieldError{"file", "is required with api: " + APIReplay}
	case e.API == APIProcess && len(e.Command) == 0:
		return &FieldError{"command", "is required with api: " + APIProcess}
	case slices.Contains(httpAPIs, e.API) && e.BaseURL == "" && e.preset.api == "":
		return &FieldError{"base_url", "is required, except for the presets " + presetNames()}
	}
	return nil
}

func (e entry) checkValues() error {
	in := func(field string, err error) error {
		if err == nil {
			return nil
		}
		return &FieldError{field, err.Error()}
	}
	_, badURL := endpoint.ParseBaseURL(e.BaseURL)
	_, badBody := endpoint.ParseExtraBody(e.ExtraBody)
	switch {
	case e.BaseURL != "" && badURL != nil:
		return in("base_url", badURL)
	case e.APIKeyEnv != "" && !variableName.MatchString(e.APIKeyEnv):
		return &FieldError{"api_key_env", "must be the name of an environment variable, such as MY_API_KEY, not the key itself"}
	case e.Timeout < 0:
		return &FieldError{"timeout", "must not be negative"}
	case e.StructuredOutput != "" && e.StructuredOutput != process.Prompted:
		return &FieldError{"structured_output", "must be " + process.Prompted + ", or left out"}
	}
	return cmp.Or(
		in("headers", endpoint.CheckHeaders(e.Headers)),
		in("extra_body", badBody),
		in("limit_field", openaichat.LimitField(e.LimitField).Check()),
		in("reasoning_field", openaichat.ReasoningField(e.ReasoningField).Check()),
	)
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
