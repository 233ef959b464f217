// Package runtimetest is the suite that every [runtimes.Runtime] passes. A runtime's own tests call
// [Run] with a back end that acts out a [Script] in its provider's format.
package runtimetest

import (
	"errors"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
)

// Model is the model that the suite asks for.
const Model = "m1"

// A Backend returns a runtime whose provider answers one call as the script says. After that call,
// received returns all that the provider was sent, in any format.
type Backend func(t *testing.T, script Script) (rt runtimes.Runtime, received func() string)

// A Script says what a provider does with a call: it fails with Fault, or else gives the Call if
// that has a name, or else the Text.
type Script struct {
	Text string
	// Structured means that the request has an output schema, and Text is offered as fitting it.
	Structured bool
	// Call is of the tool that the request chose, unless the runtime declares free tool choice.
	Call  runtimes.ToolCall
	Usage runtimes.Usage
	Fault Fault
}

// A Fault is a way for a provider to fail.
type Fault string

// The faults.
const (
	Unauthorized Fault = "401"
	RateLimited  Fault = "429"
	Unavailable  Fault = "503"
	Overflow     Fault = "context overflow"
	// CutShort is a reply that begins with the script's Text and stops without its proper end.
	CutShort Fault = "cut short"
	// Hang is a provider that never answers.
	Hang Fault = "hang"
)

// WantFailure stops the test unless err is a failure of that kind, whose message is one short line
// that contains says.
func WantFailure(tb testing.TB, err error, code runtimes.FailureCode, retryable bool, says string) runtimes.Failure {
	tb.Helper()
	f, ok := errors.AsType[*runtimes.Failure](err)
	if !ok || f.Code != code || f.Retryable != retryable || !strings.Contains(f.Message, says) {
		tb.Fatalf("got %#v, want %s (retryable: %t) saying %q", err, code, retryable, says)
	}
	if strings.ContainsAny(f.Message, "\r\n\x1b") || len(f.Message) > 600 {
		tb.Errorf("not one short line: %q", f.Message)
	}
	return *f
}
