// Package tools holds what an agent can do: the built-in tools, programs and Go functions.
//
// A worker puts all its tools in one [Catalog]. A run selects the [Set] that its agent may use.
// Each call that the model makes is checked by [Set.Prepare] and then run by [Tool.Invoke]; they
// are apart so that the intent can be journaled in between. Their errors are written for the model.
package tools

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/harness/sandbox"
)

// A Tool is something that a model may call.
type Tool struct {
	Name        string
	Description string
	// InputSchema is a JSON Schema of the type "object". Empty admits any object.
	InputSchema jsontext.Value
	Claim       Claim
	// Unverified means that the claim is a server's own word: enough to schedule a call, not to repeat one.
	Unverified bool
	// Paths, for the claim [Paths], returns the workspace paths that a call writes. With none, the
	// call may change anything.
	Paths func(args jsontext.Value) []string
	// Reuse lets a result answer the same call in later turns, until a call with an effect.
	Reuse bool
	// Approval makes each call wait for a person's decision.
	Approval bool
	// Idempotent promises that a second call with the same idempotency key has no further effect.
	Idempotent bool
	// Timeout of zero means [DefaultTimeout].
	Timeout time.Duration
	// Run does the work. Calls may overlap, and each should return soon after its ctx ends. The
	// model reads the result, or the error's text.
	Run func(ctx context.Context, call Call) (string, error)

	// err is why a constructor could not build the tool. NewCatalog reports it.
	err error
}

// Repeatable reports whether a call whose outcome was lost may simply be made again.
func (t *Tool) Repeatable() bool { return t.Claim == Shared && !t.Unverified || t.Idempotent }

// A Claim says what a tool may change, and so which calls may run beside it.
type Claim int

// The claims. The zero value is the most cautious.
const (
	// Global may change anything.
	Global Claim = iota
	// Paths changes only the workspace paths that its arguments name.
	Paths
	// Shared changes nothing.
	Shared
)

// A Call is one use of a tool.
type Call struct {
	// Args is a JSON object that fits the tool's schema.
	Args jsontext.Value

	Tenant string
	Agent  string
	RunID  string
	// IdempotencyKey is the same for every attempt at this call, on any worker.
	IdempotencyKey string
	// Traceparent is the W3C context of the call's span, or "".
	Traceparent string

	// Sandbox is the run's workspace. [Tool.Invoke] replaces nil with an empty one.
	Sandbox sandbox.Sandbox
	// Images takes the pictures that go with the result. [Tool.Invoke] never leaves it nil.
	Images *Images
	// Ledger takes what a sandbox granted and denied. [Tool.Invoke] never leaves it nil.
	Ledger *Ledger
}
