package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
)

func TestRunOnAFleetOfItsOwn(t *testing.T) {
	t.Parallel()
	const key = "sk-dummy-0123456789"
	var calls atomic.Int64
	provider := httptest.NewServer(scripted.Handler(func(_ context.Context, call *scripted.Call) {
		if calls.Add(1) == 1 && call.Model == "busy" {
			call.Fail(http.StatusServiceUnavailable, "", "try again")
			return
		}
		switch call.Model {
		case "absent":
			call.Fail(http.StatusNotFound, "model_not_found", "model 'absent' not found")
		case "costly":
			call.Fail(http.StatusTooManyRequests, "insufficient_quota", "You exceeded your current quota for "+key)
		default:
			call.Say(fmt.Sprintf("%s read %d, with a key: %t", call.Model, len(call.Messages), call.Header.Get("Authorization") == "Bearer "+key))
		}
	}))
	t.Cleanup(provider.Close)
	ollama := []string{"OLLAMA_HOST=" + strings.TrimPrefix(provider.URL, "http://"), "OPENAI_API_KEY=" + key}
	openai := []string{"OPENAI_BASE_URL=" + provider.URL + "/v1", "OPENAI_API_KEY=" + key}

	dir := t.TempDir()
	for _, c := range []struct {
		model          string
		env            []string
		stdout, stderr string
		calls          int64
	}{
		{"ollama:qwen3:8b", ollama, "qwen3:8b read 1, with a key: false\n", "completed", 1},
		{"openai:gpt", openai, "gpt read 1, with a key: true\n", "completed", 1},
		{"openai:busy", openai, "busy read 1, with a key: true\n", "retry", 2},
		{"ollama:m", []string{"OLLAMA_HOST=" + freeAddress()}, "", "ollama serve", 0},
		{"openai:gpt", openai[:1], "", "OPENAI_API_KEY", 0},
		{"ollama:absent", ollama, "", "ollama pull absent", 1},
		{"openai:costly", openai, "", "quota", 1},
		{"nobody:m", nil, "", "nobody", 0},
		{"m", nil, "", "PROVIDER:MODEL", 0},
	} {
		calls.Store(0)
		stdout, stderr, code := run(t, command{dir: dir, env: c.env, args: []string{"fleet", "run", "--model", c.model, "Hello"}})
		check.Equal(t, c.model+"'s answer", stdout, c.stdout)
		check.Contains(t, stderr, c.stderr)
		check.Equal(t, c.model+" succeeds", code == 0, c.stdout != "")
		check.Equal(t, c.model+"'s calls", calls.Load(), c.calls)
		check.Equal(t, c.model+" is retried", strings.Contains(stderr, "retry:"), c.calls > 1)
		check.Equal(t, "the key is printed", strings.Contains(stderr, key), false)
	}
	left, err := os.ReadDir(dir)
	check.OK(t, err)
	check.Equal(t, "files left behind", len(left), 0)

	for _, want := range []string{"m read 1", "m read 3"} {
		stdout, _, _ := run(t, command{dir: dir, env: ollama, args: []string{"fleet", "run", "--model", "ollama:m", "--session", "s", "Hello"}})
		check.Contains(t, stdout, want)
	}
}

func TestTheRunOfAKilledCommandIsNotTakenUpByTheNext(t *testing.T) {
	t.Parallel()
	dir, w := t.TempDir(), newWorld(t)
	ask := func(prompt string) command {
		return command{dir: dir, env: []string{"OLLAMA_HOST=" + w.url}, args: []string{"fleet", "run", "--model", "ollama:m", "--session", "s", prompt}}
	}
	held := w.hold("a/model0")
	killed := start(t, ask("a"))
	held.await()
	killed.kill()
	stdout, _, _ := run(t, ask("b"))
	check.Equal(t, "the answer", stdout, "done b\n")
	check.Equal(t, "steps", w.taken(), []string{"a/model0", "b/model0"})
}

func TestGoExamples(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(scripted.Handler(func(_ context.Context, call *scripted.Call) {
		if _, results := call.Turn(); len(results) > 0 {
			call.Say(results[0])
		} else {
			call.Use("track", `{"id":"7"}`)
		}
	}))
	t.Cleanup(provider.Close)
	listen, probes := freeAddress(), freeAddress()
	env := []string{"NATS_URL=" + listen, "OLLAMA_HOST=" + provider.URL}
	coordinator := start(t, command{env: env, args: []string{
		"coordinator", "--config", "../examples/embed/fleet.yaml", "--listen", listen, "--http", probes, "--data", t.TempDir(),
	}})
	start(t, command{env: env, args: []string{"embed"}})
	coordinator.awaitReady(probes)
	stdout, _, _ := run(t, command{env: env, args: []string{"goclient", "Where is order 7?"}})
	check.Contains(t, stdout, "order 7 is in transit\ncompleted")
}
