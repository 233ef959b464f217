package runtimes

import (
	"cmp"
	"fmt"
	"strings"
)

// A ModelRef names a model and the provider that serves it. As text it is PROVIDER:MODEL.
type ModelRef struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
}

// ParseModelRef splits text at its first colon, so a model's own name may hold more.
func ParseModelRef(text string) (ModelRef, error) {
	provider, model, _ := strings.Cut(text, ":")
	if provider == "" || model == "" {
		return ModelRef{}, fmt.Errorf("model %q is not of the form PROVIDER:MODEL, such as ollama:qwen3", text)
	}
	return ModelRef{Provider: provider, Model: model}, nil
}

// String returns PROVIDER:MODEL.
func (m ModelRef) String() string { return m.Provider + ":" + m.Model }

// A Provider is a runtime together with what is known about its models.
type Provider struct {
	Runtime Runtime
	// AuthOrigin names where the credentials come from, for contracts. Empty means the provider's name.
	AuthOrigin string
	// AllowUnenforcedLimit lets a contract pass though the runtime cannot enforce its output limit.
	AllowUnenforcedLimit bool
	// Limits are for a caller to keep. The runtime does not.
	Limits Limits
	// Models need not list every model that the provider serves.
	Models map[string]ModelFacts
	// Lookup, if set, supplies the facts that Models lacks. It does not block, and may learn more
	// as calls are made.
	Lookup func(model string) ModelFacts
}

// Limits bound all the calls to a provider together. A zero field is no bound.
type Limits struct {
	Concurrent        int
	RequestsPerMinute int
	TokensPerMinute   int
}

// Facts returns what is known of a model. Each fact in Models overrides the one from Lookup.
func (p Provider) Facts(model string) ModelFacts {
	given := p.Models[model]
	if p.Lookup == nil {
		return given
	}
	found := p.Lookup(model)
	return ModelFacts{
		ContextWindow:    cmp.Or(given.ContextWindow, found.ContextWindow),
		MaxOutputTokens:  cmp.Or(given.MaxOutputTokens, found.MaxOutputTokens),
		SafeOutputTokens: cmp.Or(given.SafeOutputTokens, given.MaxOutputTokens, found.SafeOutputTokens),
		Price:            cmp.Or(given.Price, found.Price),
		Vision:           given.Vision || found.Vision && !given.TextOnly,
	}
}

// ModelFacts is what is known about a model. Zero means unknown.
type ModelFacts struct {
	ContextWindow   int `json:"context_window,omitzero"`
	MaxOutputTokens int `json:"max_output_tokens,omitzero"`
	// SafeOutputTokens is a limit that the model is known to accept, for a caller that must name one.
	// The model may take more. Any other caller does better to send none: a provider counts the
	// limit against the window and the rate limit.
	SafeOutputTokens int    `json:"safe_output_tokens,omitzero"`
	Price            *Price `json:"price,omitzero"`
	// Vision means that the model can see images. One not known to is never sent any, since some
	// servers drop them without a word.
	Vision bool `json:"vision,omitzero"`
	// TextOnly, in [Provider.Models], overrides a lookup that says the model can see.
	TextOnly bool `json:"text_only,omitzero"`
}

// A Price is in USD per million tokens. A nil rate is unknown, which is not the same as free.
type Price struct {
	Input         *float64 `json:"input,omitzero"`
	Output        *float64 `json:"output,omitzero"`
	CacheRead     *float64 `json:"cache_read,omitzero"`
	CacheCreation *float64 `json:"cache_creation,omitzero"`
}

// Cost prices a call. If a kind of token that it used has no rate, usd is a lower bound and
// complete is false.
func (p *Price) Cost(u Usage) (usd float64, complete bool) {
	complete = true
	charge := func(tokens int, rate *float64) {
		if rate != nil {
			usd += float64(tokens) * *rate / 1e6
		} else if tokens > 0 {
			complete = false
		}
	}
	charge(u.Input, p.Input)
	charge(u.Output, p.Output)
	charge(u.CacheRead, p.CacheRead)
	charge(u.CacheCreation, p.CacheCreation)
	return usd, complete
}
