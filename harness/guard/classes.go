package guard

import (
	"slices"
	"strings"
)

// A class is a built-in kind of text.
type class struct {
	name, group, replacement string
	pattern                  string
	// confirm, if set, checks what a pattern cannot. It is called for each length at which the
	// pattern matches, so it may read the whole of a match only if that is of bounded length.
	confirm func(before, match []byte) bool
}

// escape is a character as source code, JSON and URLs spell it. Its end is no part of the next word.
const escape = `\\[nrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}`

// word returns a pattern for any of the alternatives at the start of a word.
func word(alternatives ...string) string {
	return `(?:\b|` + escape + `)(?P<mask>` + strings.Join(alternatives, "|") + `)`
}

const (
	pemLabel = `[ A-Z0-9]{0,20}PRIVATE KEY(?: BLOCK)?-----`
	pemEnd   = `-----END` + pemLabel
	// letter has the accented Latin letters too, but no script that is written without spaces.
	letter = `A-Za-z\x{C0}-\x{24F}`
)

var classes = []class{
	{name: "api_key", group: "secrets", pattern: word(
		`sk-(?:proj|ant|or|svcacct|admin|live|test)-[\w-]{12,}`, // OpenAI, Anthropic, OpenRouter
		`sk-(?:\w{1,10}-){0,2}[A-Za-z0-9]{16}[\w-]*`,            // their older keys, and their imitators'
		`[sr]k_(?:live|test)_\w{16,}`, `whsec_\w{24,}`,          // Stripe
		`gh[pousr]_\w{20,}`, `github_pat_\w{20,}`, `glpat-[\w-]{20,}`,
		`A[KS]IA[A-Z0-9]{16}\b`,                                   // AWS
		`AIza[\w-]{30,}`, `ya29\.[\w-]{20,}`, `GOCSPX-[\w-]{20,}`, // Google
		`xox[a-z]-[\w-]{10,}`, `xapp-\d-[\w-]{10,}`, // Slack
		`(?:hf|gsk|npm|r8)_[A-Za-z0-9]{30}\w*`, // Hugging Face, Groq, npm, Replicate
		`(?:xai|pplx)-[A-Za-z0-9]{32}\w*`, `tvly-[\w-]{16,}`, `pypi-AgE[\w-]{40,}`,
		`SG\.[\w-]{20,}\.[\w-]{20,}`, // SendGrid
		`S[UAO][A-Z2-7]{56}\b`,       // NATS
	) + `|(?i:secret_?access_?key)["']? ?[:=] ?["']?(?P<mask>[A-Za-z0-9/+]{40,})`},
	{name: "bearer_token", group: "secrets", pattern: `(?i:bearer) +(?P<mask>[\w.~+/-]{19,}[\w~+/-]=*)` +
		`|(?i:authorization["']?: *["']?(?:bearer|basic|token)) +(?P<mask>[\w.~+/-]{5,}[\w~+/-]=*)`},
	{name: "jwt", group: "secrets", pattern: word(`eyJ[\w-]{8,}\.e[wy][\w-]{4,}\.[\w-]*`)},
	// A key that has lost its last line is masked to the end of the text. A first line alone is no key.
	{name: "private_key", group: "secrets", replacement: "[PRIVATE_KEY]",
		pattern: `(?s)-----BEGIN` + pemLabel + `.{0,200}?(?:` + pemEnd + `|[A-Za-z0-9+/]{40}.*?(?:` + pemEnd + `|\z))`},
	{name: "url_password", group: "secrets", confirm: notVariable,
		pattern: `://[^\s:/?#"'<>\[]*:(?P<mask>[^\s/"<>][^\s/"<>@]*(?:@[^\s/"<>@,;']*)*)@`},

	{name: "email", group: "pii", replacement: "[EMAIL]", confirm: mailbox,
		pattern: `(?:` + escape + `)?(?P<mask>[\d_` + letter + `][\d_.%+` + letter + `-]*(?:'[\w.]+)?@(?:[\d` + letter + `-]+\.)+[A-Za-z]{2,24})\b`},
	{name: "phone", group: "pii", replacement: "[PHONE]", confirm: phoneNumber, pattern: `(?:` +
		`(?:\B|` + escape + `)(?P<mask>\+[1-9]\d{0,2}(?:\d{9,12}|(?:[ -]| ?\(\d{1,4}\)[ -]?)\d(?:[ -]?\d){5,12}))` +
		`|(?P<mask>\([2-9]\d\d\) ?\d{3}[ .-]\d{4})|` +
		word(`(?:1-)?[2-9]\d\d-\d{3}-\d{4}`, `[2-9]\d\d\.\d{3}\.\d{4}`) + `)\b`},
	{name: "credit_card", group: "pii", replacement: "[BANK_CARD]", confirm: cardNumber, pattern: word(
		`(?:4\d|5[0-8]|2[2-7]|35|6\d)\d\d(?:\d{12}|(?:[ -]\d{4}){3})`,
		`[46]\d{3}(?:\d{15}|(?:[ -]\d{4}){3}[ -]\d{3})`, `62\d{15,16}`,
		`3[47]\d\d[ -]?\d{6}[ -]?\d{5}`, `3[068]\d\d[ -]?\d{6}[ -]?\d{4}`,
	) + `\b`},
	{name: "ssn", group: "pii", replacement: "[SSN]", confirm: socialSecurityNumber, pattern: word(`\d{3}-\d\d-\d{4}`) + `\b`},
	{name: "iban", group: "pii", replacement: "[IBAN]", confirm: bankAccount,
		pattern: word(`[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?`) + `\b`},
	{name: "cn_id", group: "pii", replacement: "[ID_CARD]", confirm: residentID,
		pattern: word(`[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dXx]`) + `\b`},
	{name: "cn_mobile", group: "pii", replacement: "[PHONE]", confirm: notFraction,
		pattern: word(`1[3-9]\d{9}`, `1[3-9]\d-\d{4}-\d{4}`, `1[3-9]\d \d{4} \d{4}`) + `\b`},
}

// classesNamed returns the class of that name, or the classes of that group.
func classesNamed(name string) (found []class) {
	for _, c := range classes {
		if c.name == name || c.group == name {
			found = append(found, c)
		}
	}
	return found
}

func classNames() (names []string) {
	for _, c := range classes {
		if !slices.Contains(names, c.group) {
			names = append(names, c.group)
		}
		names = append(names, c.name)
	}
	return names
}
