// Package demo holds the files and the scripted model of `fleet demo`.
package demo

import (
	"context"
	"embed"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/flowfleet/flowfleet/internal/scripted"
)

// Files are the demo's config, policy and workspace.
//
//go:embed fleet.yaml policy.json workspace
var Files embed.FS

// What the demo asks, and how many model calls the answer takes.
const (
	Question       = "Can order 1042 be refunded?"
	Steps          = 4
	ForbiddenModel = "script:large"
)

// A Model is a script that asks for three tools and quotes what they returned. The first time that
// it starts on the answer, it stalls until its caller goes away.
type Model struct {
	received, finished atomic.Int64
	stalled            atomic.Bool
}

// Calls is a model's own count of its calls.
type Calls struct{ Received, Finished int64 }

// Calls returns the counts so far.
func (m *Model) Calls() Calls { return Calls{m.received.Load(), m.finished.Load()} }

// Handler serves the model over HTTP.
func (m *Model) Handler() http.Handler { return scripted.Handler(m.answer) }

func (m *Model) answer(ctx context.Context, call *scripted.Call) {
	m.received.Add(1)
	_, results := call.Turn()
	if len(results) == Steps-1 && !m.stalled.Swap(true) {
		call.Write("The order book")
		<-ctx.Done()
		return
	}
	m.finished.Add(1)
	switch len(results) {
	case 0:
		call.Use("list_dir", `{"path":"."}`)
	case 1:
		call.Use("grep", `{"pattern":"^1042,"}`)
	case 2:
		call.Use("read_file", `{"path":"refunds.md"}`)
	default:
		call.Say(fmt.Sprintf("The order book has %q, and the rule is %q So yes.", strings.TrimSpace(results[1]), strings.TrimSpace(results[2])))
	}
}
