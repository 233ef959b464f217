package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/flowfleet/flowfleet/internal/scripted"
)

// A world is the provider and the tools' target. It keeps its own record of what reached it.
//
// A prompt is a name and then the tools to call, one to a step: "a charge note". The steps of run a
// are named a/model0, a/tool0, a/model1 and so on, and its answer is "done a".
type world struct {
	t   testing.TB
	url string

	mu    sync.Mutex
	steps []string
	keys  map[string][]string
	// prompts holds the conversation that each step's model was sent.
	prompts map[string][]scripted.Message
	holds   map[string][]*hold
}

// A hold keeps one step waiting until it is released or its caller goes away.
type hold struct {
	t                            testing.TB
	arrived, released, abandoned chan struct{}
}

func newWorld(t testing.TB) *world {
	t.Helper()
	w := &world{t: t, keys: map[string][]string{}, prompts: map[string][]scripted.Message{}, holds: map[string][]*hold{}}
	mux := http.NewServeMux()
	mux.Handle("/v1/", scripted.Handler(w.model))
	mux.HandleFunc("/tool", w.tool)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

func (w *world) model(ctx context.Context, call *scripted.Call) {
	prompt, results := call.Turn()
	words := strings.Fields(prompt)
	name, tools, n := words[0], words[1:], len(results)
	step := fmt.Sprintf("%s/model%d", name, n)
	w.mu.Lock()
	w.prompts[step] = call.Messages
	w.mu.Unlock()

	if n == len(tools) {
		call.Write("done ")
	}
	switch {
	case !w.pass(ctx, step):
	case n < len(tools):
		call.Use(tools[n], fmt.Sprintf(`{"text":"%s/tool%d"}`, name, n))
	default:
		call.Say(name)
	}
}

func (w *world) tool(rw http.ResponseWriter, r *http.Request) {
	args, _ := io.ReadAll(r.Body)
	step := strings.Split(string(args), `"`)[3]
	w.mu.Lock()
	w.keys[step] = append(w.keys[step], r.URL.Query().Get("key"))
	w.mu.Unlock()
	if w.pass(r.Context(), step) {
		fmt.Fprint(rw, "ok")
	}
}

// pass records a step, and reports false if its caller went away while it was held.
func (w *world) pass(ctx context.Context, step string) bool {
	w.mu.Lock()
	w.steps = append(w.steps, step)
	var h *hold
	if len(w.holds[step]) > 0 {
		h, w.holds[step] = w.holds[step][0], w.holds[step][1:]
	}
	w.mu.Unlock()
	if h == nil {
		return true
	}
	close(h.arrived)
	select {
	case <-h.released:
		return true
	case <-ctx.Done():
		close(h.abandoned)
		return false
	}
}

// hold catches the next time that a step is taken, after those that earlier holds catch.
func (w *world) hold(step string) *hold {
	h := &hold{t: w.t, arrived: make(chan struct{}), released: make(chan struct{}), abandoned: make(chan struct{})}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds[step] = append(w.holds[step], h)
	return h
}

func (h *hold) await()          { receive(h.t, "the held step", h.arrived) }
func (h *hold) awaitAbandoned() { receive(h.t, "the held step's caller to go", h.abandoned) }
func (h *hold) release()        { close(h.released) }

// taken returns every step that arrived, in order.
func (w *world) taken() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.steps)
}

func (w *world) keysOf(step string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.keys[step]
}

func (w *world) promptOf(step string) []scripted.Message {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.prompts[step]
}
