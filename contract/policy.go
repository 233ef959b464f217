package contract

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A Policy lists the model calls that are allowed. Each list has 1 to 64 entries, which are
// compared exactly: there are no wildcards.
type Policy struct {
	AllowedModels    []Model  `json:"allowedModels"`
	AllowedProviders []string `json:"allowedProviders"`
	// AllowedAuthOrigins names sources of credentials. It authenticates no account and no host.
	AllowedAuthOrigins []string `json:"allowedAuthOrigins"`
	// Thinking permits reasoning without requiring it.
	Thinking bool `json:"thinking"`
	// ThinkingLevel, if set, is the one level allowed. It is not a ceiling.
	ThinkingLevel   Level `json:"thinkingLevel,omitempty"`
	MaxOutputTokens int   `json:"maxOutputTokens"`
}

// A Model is one model of one provider.
type Model struct {
	Provider string `json:"provider"`
	ID       string `json:"id"`
}

// The bounds are JavaScript's (safe integers, UTF-16 lengths), so that a policy means the same to
// programs in any language.
const (
	maxEntries  = 64
	maxIdentity = 256
	maxLimit    = 1<<53 - 1

	mustBeLimit = "must be an integer from 1 to 2^53-1"
	mustBeLevel = "must be one of off, minimal, low, medium, high, xhigh, max or ultra"
)

const (
	modelsField    jsontext.Pointer = "/allowedModels"
	providersField jsontext.Pointer = "/allowedProviders"
	originsField   jsontext.Pointer = "/allowedAuthOrigins"
	levelField     jsontext.Pointer = "/thinkingLevel"
	limitField     jsontext.Pointer = "/maxOutputTokens"
)

func (p *Policy) validate() *fault {
	if !validLimit(p.MaxOutputTokens) {
		return &fault{limitField, mustBeLimit}
	}
	if f := checkModels(p.AllowedModels); f != nil {
		return f
	}
	if f := checkIdentities(providersField, p.AllowedProviders); f != nil {
		return f
	}
	if f := checkIdentities(originsField, p.AllowedAuthOrigins); f != nil {
		return f
	}
	if p.ThinkingLevel != "" && p.ThinkingLevel != LevelOff {
		if !p.ThinkingLevel.Valid() {
			return &fault{levelField, mustBeLevel}
		}
		if !p.Thinking {
			return &fault{levelField, fmt.Sprintf("is %s, but thinking is false", p.ThinkingLevel)}
		}
	}
	reachable := func(m Model) bool { return slices.Contains(p.AllowedProviders, m.Provider) }
	if !slices.ContainsFunc(p.AllowedModels, reachable) {
		return &fault{providersField, "names no provider of allowedModels, so the policy allows nothing"}
	}
	return nil
}

func validLimit(n int) bool { return n >= 1 && int64(n) <= maxLimit }

func checkModels(models []Model) *fault {
	for i, m := range models {
		if reason := checkIdentity(m.Provider); reason != "" {
			return &fault{element(modelsField, i).AppendToken("provider"), reason}
		}
		if reason := checkIdentity(m.ID); reason != "" {
			return &fault{element(modelsField, i).AppendToken("id"), reason}
		}
	}
	return checkCount(modelsField, len(models))
}

func checkIdentities(list jsontext.Pointer, ids []string) *fault {
	for i, id := range ids {
		if reason := checkIdentity(id); reason != "" {
			return &fault{element(list, i), reason}
		}
	}
	return checkCount(list, len(ids))
}

func checkCount(list jsontext.Pointer, n int) *fault {
	if n < 1 || n > maxEntries {
		return &fault{list, fmt.Sprintf("must have 1 to %d entries, not %d", maxEntries, n)}
	}
	return nil
}

// checkIdentity returns why id cannot name a model, provider or auth origin, or "" if it can.
func checkIdentity(id string) (reason string) {
	units := 0
	for _, r := range id {
		if r < ' ' || r == 0x7f {
			return "must not hold control characters"
		}
		units += utf16.RuneLen(r)
	}
	switch {
	case units == 0:
		return "must not be empty"
	case units > maxIdentity:
		return fmt.Sprintf("must be at most %d characters long", maxIdentity)
	case !utf8.ValidString(id):
		return "must be valid UTF-8"
	case strings.TrimFunc(id, isBlank) != id:
		return "must not start or end with white space"
	}
	return ""
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
