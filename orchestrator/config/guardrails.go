package config

import (
	"strings"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/guard"
)

// guardrails reads one rule or a list of them.
func (v value) guardrails() ([]flow.Guardrail, error) {
	rules, err := oneOrMore(value.guardrail)(v)
	if err != nil || len(rules) == 0 {
		return nil, err
	}
	_, err = guard.New(rules)
	return rules, v.wrap(err)
}

// guardrail reads the name of a class, or a rule in full.
func (v value) guardrail() (rule flow.Guardrail, err error) {
	if v.kind != mapKind {
		rule.Class, err = v.guardClass()
		return rule, err
	}
	actions := map[string]flow.GuardAction{"mask": flow.GuardMask, "redact": flow.GuardMask, "block": flow.GuardBlock}
	err = v.decode(keys{
		"name":        into(&rule.Name, value.word),
		"class":       into(&rule.Class, value.guardClass),
		"pattern":     into(&rule.Pattern, value.guardPattern),
		"action":      into(&rule.Action, oneOf(actions)),
		"replacement": into(&rule.Replacement, value.word),
		"on":          into(&rule.On, value.surfaces),
	})
	if err != nil {
		return rule, err
	}
	if replacement, ok := v.get("replacement"); ok && rule.Action == flow.GuardBlock {
		return rule, replacement.errorf("a rule that blocks replaces nothing")
	}
	return rule, v.wrap(guard.Validate(rule))
}

func (v value) guardClass() (string, error) {
	class, err := v.word()
	if err != nil {
		return "", err
	}
	return class, v.wrap(guard.Validate(flow.Guardrail{Class: class}))
}

func (v value) guardPattern() (string, error) {
	pattern, err := v.word()
	switch {
	case err != nil:
		return "", err
	// Either slip would leave a rule that looks right and matches next to nothing.
	case strings.Contains(pattern, "\b"):
		return "", v.errorf(`in double quotes \b is a backspace; use single quotes`)
	case strings.HasSuffix(pattern, "\n"):
		return "", v.errorf(`ends with a line break; start the block with |- or, to match one, write \n in single quotes`)
	}
	return pattern, v.wrap(guard.Validate(flow.Guardrail{Pattern: pattern}))
}

func (v value) surfaces() ([]flow.Surface, error) {
	choices := map[string]flow.Surface{}
	for _, surface := range flow.Surfaces() {
		choices[string(surface)] = surface
	}
	surfaces, err := oneOrMore(oneOf(choices))(v)
	if err == nil && len(surfaces) == 0 {
		return nil, v.errorf("cannot be empty; leave it out to mean all of %s", listKeys(choices))
	}
	return surfaces, err
}

// oneOrMore is listOf, except that a list of one needs no brackets.
func oneOrMore[T any](read func(value) (T, error)) func(value) ([]T, error) {
	return func(v value) ([]T, error) {
		if v.kind == listKind || v.null() {
			return listOf(read)(v)
		}
		item, err := read(v)
		return []T{item}, err
	}
}
