// Package contract decides which model calls may be made.
//
// A [Policy] is what an operator writes. [Snapshot] freezes it into a [Contract], and
// [Contract.Assert] checks a [Route] against that before any credential is read. [ReadPayload]
// finds the route in the bytes that are about to be sent, so that it can be checked too. Nothing
// here touches the network.
package contract

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A Contract is a valid policy that can no longer change. It is safe for concurrent use.
type Contract struct {
	policy Policy
	hash   string
}

// Snapshot validates and copies a policy. Its error is a [*Violation].
func Snapshot(p Policy) (*Contract, error) {
	p.AllowedModels = slices.Clone(p.AllowedModels)
	p.AllowedProviders = slices.Clone(p.AllowedProviders)
	p.AllowedAuthOrigins = slices.Clone(p.AllowedAuthOrigins)
	if f := p.validate(); f != nil {
		return nil, f.violation()
	}
	return &Contract{policy: p, hash: p.hash()}, nil
}

// MaxOutputTokens returns the largest output limit that a route may ask for.
func (c *Contract) MaxOutputTokens() int { return c.policy.MaxOutputTokens }

// Hash identifies the policy by what it allows, whatever the order and layout that it was written in.
func (c *Contract) Hash() string { return c.hash }

// hash joins the rules with control characters, which no identity can hold. Ledgers keep the
// result, so it must not change.
func (p *Policy) hash() string {
	rules := []string{"limit\x1f" + strconv.Itoa(p.MaxOutputTokens), "thinking\x1f" + strconv.FormatBool(p.Thinking) + "\x1f" + string(p.ThinkingLevel)}
	for _, m := range p.AllowedModels {
		rules = append(rules, "model\x1f"+m.Provider+"\x1f"+m.ID)
	}
	for _, provider := range p.AllowedProviders {
		rules = append(rules, "provider\x1f"+provider)
	}
	for _, origin := range p.AllowedAuthOrigins {
		rules = append(rules, "origin\x1f"+origin)
	}
	slices.Sort(rules)
	sum := sha256.Sum256([]byte(strings.Join(slices.Compact(rules), "\n")))
	return hex.EncodeToString(sum[:16])
}

// A Route describes a model call that is about to be made.
type Route struct {
	Model Model
	// Provider is who will get the call.
	Provider string
	// AuthOrigin names where the credentials come from. Empty means the provider.
	AuthOrigin string
	Thinking   bool
	// ThinkingLevel may be empty, which means off unless Thinking is set.
	ThinkingLevel Level
	// MaxOutputTokens of zero is an omitted limit. That passes: filling it in is the caller's job.
	MaxOutputTokens int
	// ModelMaxOutputTokens is the most that the model itself can write, or zero if unknown.
	ModelMaxOutputTokens int

	// thinkingField is where ReadPayload found that the request asks for thinking.
	thinkingField string
}

// Assert returns nil if the contract allows the route, and otherwise a [*Violation] for the first
// rule that it breaks, in the order of the codes. The message never lists what is allowed, since
// whoever is denied may have no right to read the policy.
func (c *Contract) Assert(r Route) error {
	if err := r.validate(); err != nil {
		return err
	}
	p := &c.policy
	origin := cmp.Or(r.AuthOrigin, r.Provider)
	switch {
	case r.Provider != r.Model.Provider:
		return violationf(ProviderMismatch, "the call goes to provider %q, but its model belongs to %q", r.Provider, r.Model.Provider)
	case !slices.Contains(p.AllowedProviders, r.Provider):
		return violationf(ProviderNotAllowed, "provider %q is not in the contract's allowedProviders", r.Provider)
	case !slices.Contains(p.AllowedModels, r.Model):
		return violationf(ModelNotAllowed, "model %q is not in the contract's allowedModels", r.Provider+":"+r.Model.ID)
	case !slices.Contains(p.AllowedAuthOrigins, origin):
		return violationf(AuthOriginNotAllowed, "auth origin %q is not in the contract's allowedAuthOrigins", origin)
	case r.Thinking && !p.Thinking && r.thinkingField != "":
		return violationf(ThinkingNotAllowed, "the request's %.64q asks for thinking, which the contract forbids", r.thinkingField)
	case r.Thinking && !p.Thinking:
		return violationf(ThinkingNotAllowed, "the call asks for thinking, which the contract forbids")
	case p.ThinkingLevel != "" && r.level() != p.ThinkingLevel:
		return violationf(ThinkingLevelMismatch, "the contract pins thinkingLevel to %s, but the call's is %s", p.ThinkingLevel, r.level())
	case r.MaxOutputTokens > p.MaxOutputTokens:
		return violationf(OutputLimitExceeded, "an output limit of %d is above the contract's maxOutputTokens of %d", r.MaxOutputTokens, p.MaxOutputTokens)
	case r.ModelMaxOutputTokens > 0 && r.MaxOutputTokens > r.ModelMaxOutputTokens:
		return violationf(OutputLimitExceeded, "an output limit of %d is above the model's own limit of %d", r.MaxOutputTokens, r.ModelMaxOutputTokens)
	}
	return nil
}

// AssertAll is [Contract.Assert] for several contracts. Of their violations, it returns the first in
// the order of the codes.
func AssertAll(r Route, contracts ...*Contract) (first error) {
	rank := len(routeCodes)
	for _, c := range contracts {
		if v, denied := errors.AsType[*Violation](c.Assert(r)); denied && slices.Index(routeCodes, v.Code) < rank {
			first, rank = v, slices.Index(routeCodes, v.Code)
		}
	}
	return first
}

// level returns the level in effect. Thinking at a level of the provider's choice matches no pin.
func (r *Route) level() Level {
	if r.Thinking {
		return cmp.Or(r.ThinkingLevel, "unspecified")
	}
	return LevelOff
}

func (r *Route) validate() error {
	for _, id := range [...]struct{ field, value string }{
		{"model provider", r.Model.Provider},
		{"model id", r.Model.ID},
		{"provider", r.Provider},
		{"auth origin", cmp.Or(r.AuthOrigin, r.Provider)},
	} {
		if reason := checkIdentity(id.value); reason != "" {
			return violationf(InvalidRequest, "the call's %s %s", id.field, reason)
		}
	}
	if r.ThinkingLevel != "" {
		if !r.ThinkingLevel.Valid() {
			return violationf(InvalidRequest, "the call's thinking level %s", mustBeLevel)
		}
		if r.Thinking == (r.ThinkingLevel == LevelOff) {
			return violationf(InvalidRequest, "the call's thinking level is %s, but its thinking is %t", r.ThinkingLevel, r.Thinking)
		}
	}
	if r.MaxOutputTokens != 0 && !validLimit(r.MaxOutputTokens) {
		return violationf(InvalidRequestLimit, "the call's output limit %s", mustBeLimit)
	}
	return nil
}
