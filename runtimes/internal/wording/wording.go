// Package wording knows the phrases in which providers refuse a call. They are the same whether
// they come in a response or by way of a CLI.
package wording

import "regexp"

var (
	// Overflow matches a conversation that does not fit the model's window.
	Overflow = regexp.MustCompile(`(?i)context[ _](window|length|size|limit)|contextoverflow|request_too_large|prompt is too long|` +
		`exceeds the maximum number of tokens|input exceeds the maximum length|reduce the length of the messages`)

	// NoSuchModel matches a model that the provider lacks, or keeps from the account.
	NoSuchModel = regexp.MustCompile(`(?i)model[ _]?not[ _]?(found|exist)|(invalid|unknown|not a valid) model|deploymentnotfound|` +
		`\bmodel:? (\S+ )?(does not exist|is not supported)`)

	// NoCredit matches an account that has nothing left to spend.
	NoCredit = regexp.MustCompile(`(?i)insufficient (balance|credits)|credit balance is too low|credits (depleted|exhausted)|` +
		`out of (usage credits|extra usage)|billing_error`)

	// NoQuota matches an allowance that is used up.
	NoQuota = regexp.MustCompile(`(?i)insufficient_quota|billing_hard_limit|quota (exceeded|exhausted)|exceeded your (current )?quota|` +
		`reached your specified (workspace )?api usage limits`)
)
