package config_test

import (
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestGuardrails(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string][]flow.Guardrail{
		"[]":               nil,
		"pii":              {{Class: "pii"}},
		"[secrets, email]": {{Class: "secrets"}, {Class: "email"}},
		"{class: ssn, action: redact, replacement: '###', on: output}": {
			{Class: "ssn", Action: flow.GuardMask, Replacement: "###", On: []flow.Surface{flow.SurfaceOutput}},
		},
		`[{pattern: 'ACME-\d+', action: block, on: [input, tool_args], name: ticket}]`: {
			{Name: "ticket", Pattern: `ACME-\d+`, Action: flow.GuardBlock, On: []flow.Surface{flow.SurfaceInput, flow.SurfaceToolArgs}},
		},
	} {
		c, err := load(t, agent+"    guardrails: "+text)
		check.OK(t, err)
		check.Equal(t, text, c.Registry.Agents["main"].Guardrails, want)
	}
}

func TestGuardrailsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"[pii, hunter2]":                                "4: agents.main.guardrails[1]: unknown class; write {pattern: '...'} for a pattern, or use one of secrets, api_key",
		"\n      - pattern: '(hunter2'":                 "5: agents.main.guardrails[0].pattern: not a regular expression",
		`[{pattern: '\b(hunter2)?'}]`:                   "4: agents.main.guardrails[0].pattern: matches the empty text",
		`[{pattern: "\bhunter2"}]`:                      `4: agents.main.guardrails[0].pattern: in double quotes \b is a backspace`,
		"\n      - pattern: |\n          hunter2\n":     "5: agents.main.guardrails[0].pattern: ends with a line break",
		"[{action: block}]":                             "4: agents.main.guardrails[0]: must have a class or a pattern",
		"[{class: pii, pattern: a}]":                    "4: agents.main.guardrails[0]: must have a class or a pattern",
		"[{class: pii, on: []}]":                        "4: agents.main.guardrails[0].on: cannot be empty",
		"[{class: pii, on: [tools]}]":                   "4: agents.main.guardrails[0].on[0]: must be one of input, output, tool_args, tool_result",
		"[{class: pii, action: block, replacement: x}]": "4: agents.main.guardrails[0].replacement: a rule that blocks",
	} {
		_, err := load(t, agent+"    guardrails: "+text)
		wantError(t, err, want)
	}
}
