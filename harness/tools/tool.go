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
func (t *Tool) Repeatable() bool { return t.Claim == Shared || t.Idempotent }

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
}

// Builtins returns the tools that every worker has. None of them changes anything.
func Builtins() []Tool {
	builtins := []Tool{
		Func("note", "Write down a thought or an intermediate result. Returns the same text.", note),
		Func("read_file", "Read a text file or an image in the workspace. A long file comes in pages.", readFile),
		Func("list_dir", "List a directory in the workspace. The names of directories end in /.", listDir),
		Func("grep", "Search the workspace's text files. Returns each matching line as path:line:text.", grep),
	}
	for i := range builtins {
		builtins[i].Claim = Shared
	}
	return builtins
}

type noteArgs struct {
	Text string `json:"text"`
}

func note(_ context.Context, _ Call, args noteArgs) (string, error) { return args.Text, nil }
