package openaichat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newRuntime(tb testing.TB, cfg Config) *Runtime {
	tb.Helper()
	rt, err := New(cfg)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(rt.CloseIdleConnections)
	return rt
}

func serve(tb testing.TB, cfg Config, handler http.HandlerFunc) *Runtime {
	tb.Helper()
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	cfg.BaseURL = server.URL + "/v1/"
	return newRuntime(tb, cfg)
}

func invoke(t *testing.T, rt *Runtime) error {
	t.Helper()
	_, err := runtimes.Invoke(t.Context(), rt, hello())
	return err
}

func TestRequestOnTheWire(t *testing.T) {
	var sent, shown string
	cfg := Config{
		Key:     func() (string, error) { return "k1", nil },
		Headers: map[string]string{"x-team": "blue"},
	}
	rt := serve(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent = string(body)
		if got := fmt.Sprintln(r.Method, r.URL, r.Header["Authorization"], r.Header["X-Team"]); got != "POST /v1/chat/completions [Bearer k1] [blue]\n" {
			t.Errorf("got %s", got)
		}
		fmt.Fprint(w, event(`{"model":"m1-0613","choices":[]}`)+stopped)
	})
	result, err := runtimes.Invoke(t.Context(), rt, &runtimes.Request{
		Model: "m1",
		Messages: []runtimes.Message{
			{Role: runtimes.RoleUser, Content: runtimes.Text("bad \xff byte")},
			{Role: runtimes.RoleAssistant, Reasoning: "private", ToolCalls: toolCalls{
				{ID: "a", Name: "f", Args: `{"x": 1}`, Opaque: `{"sig":"s"}`},
				{ID: "b", Name: "f", Args: `{"x`, Opaque: "from another API"},
			}},
			{Role: runtimes.RoleTool, ToolCallID: "a"},
		},
		Tools:           []runtimes.Tool{{Name: "f", Description: "F.", InputSchema: jsontext.Value(`{"type": "object"}`)}, {Name: "g"}},
		MaxOutputTokens: 64,
		Sampling:        runtimes.Sampling{Temperature: new(0.0), Seed: new(int64(0)), Stop: []string{"END"}},
		BeforeSend:      func(p runtimes.Payload) error { shown = string(p.Body); return nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	want := `{"model":"m1","tools":[{"type":"function","function":{"name":"f","description":"F.","parameters":{"type":"object","properties":{}}}},` +
		`{"type":"function","function":{"name":"g","parameters":{"type":"object","properties":{}}}}],` +
		`"max_tokens":64,"temperature":0,"stop":["END"],"seed":0,"stream":true,"stream_options":{"include_usage":true},` +
		`"messages":[{"role":"user","content":"bad ` + "\uFFFD" + ` byte"},{"role":"assistant","tool_calls":[` +
		`{"id":"a","type":"function","function":{"name":"f","arguments":"{\"x\": 1}"}},` +
		`{"id":"b","type":"function","function":{"name":"f","arguments":"{}"}}]},{"role":"tool","content":"","tool_call_id":"a"}]}`
	if diff := cmp.Diff([]string{want, want}, []string{sent, shown}); diff != "" {
		t.Error(diff)
	}
	if result.Model != "m1-0613" || result.ModelSource != runtimes.ModelReported {
		t.Errorf("got %+v", result)
	}
}

func TestAnyConversationIsValidJSON(t *testing.T) {
	text := rapid.OneOf(
		rapid.String(),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
		rapid.SampledFrom([]string{`{"a":"\u00e9"}`, `{"a":"\ud800"}`, "{\"a\":\"\xff\"}", `{},"model":"m2"`}),
	)
	call := rapid.Custom(func(t *rapid.T) runtimes.ToolCall {
		return runtimes.ToolCall{ID: text.Draw(t, "id"), Name: text.Draw(t, "name"), Args: text.Draw(t, "args"), Opaque: text.Draw(t, "opaque")}
	})
	message := rapid.Custom(func(t *rapid.T) runtimes.Message {
		return runtimes.Message{
			Content: runtimes.Text(text.Draw(t, "text")), ToolCalls: rapid.SliceOf(call).Draw(t, "calls"), ToolCallID: text.Draw(t, "call"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		req := &runtimes.Request{Messages: rapid.SliceOf(message).Draw(t, "messages")}
		body, err := (&Dialect{ReasoningField: ReasoningDetails}).encode(&httpapi.Draft{Request: req})
		if err != nil || !jsontext.Value(body).IsValid() {
			t.Fatalf("got %s, %v", body, err)
		}
	})
}

func TestCallsThatNeverLeave(t *testing.T) {
	var key string
	var keyErr error
	reads := 0
	rt := serve(t, Config{Key: func() (string, error) { reads++; return key, keyErr }}, func(http.ResponseWriter, *http.Request) {
		t.Error("a request was sent")
	})

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := runtimes.Invoke(ctx, rt, hello())
	wantFailure(t, err, runtimes.Aborted, final, "cancelled")
	if reads != 0 {
		t.Error("the key was read before it was needed")
	}

	req, veto := hello(), errors.New("veto")
	req.BeforeSend = func(runtimes.Payload) error { return veto }
	if _, err := runtimes.Invoke(t.Context(), rt, req); !errors.Is(err, veto) {
		t.Errorf("got %v, want the veto", err)
	}
	req.Tools = []runtimes.Tool{{Name: "f", InputSchema: jsontext.Value("{")}}
	_, err = runtimes.Invoke(t.Context(), rt, req)
	wantFailure(t, err, runtimes.InvalidRequest, final, "tool schemas")

	key = "two\nlines"
	wantFailure(t, invoke(t, rt), runtimes.AuthenticationFailed, final, "line break")
	keyErr = errors.New("the vault is sealed")
	wantFailure(t, invoke(t, rt), runtimes.AuthenticationFailed, final, "the vault is sealed")
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		rt := serve(t, Config{Client: &http.Client{}}, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Errorf("followed a %d", status)
			}
			http.Redirect(w, r, "/elsewhere", status)
		})
		wantFailure(t, invoke(t, rt), runtimes.InvalidRequest, final, "redirects are not followed")
	}
}

// An idempotency key and a reused connection that dies are all that net/http needs to try again.
func TestARequestIsNeverReplayed(t *testing.T) {
	var requests atomic.Int32
	rt := serve(t, Config{Headers: map[string]string{"Idempotency-Key": "same"}}, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, stopped)
	})
	if err := invoke(t, rt); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, invoke(t, rt), runtimes.ProviderUnavailable, retry, "the connection to")
	if n := requests.Load(); n != 2 {
		t.Errorf("two calls made %d requests", n)
	}
}

func TestConnectionsAreReused(t *testing.T) {
	const calls = 128 // more than net/http keeps by default
	var arrived sync.WaitGroup
	var mu sync.Mutex
	peers := map[string]bool{}
	rt := serve(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		peers[r.RemoteAddr] = true
		mu.Unlock()
		arrived.Done()
		arrived.Wait()
		fmt.Fprint(w, stopped+strings.Repeat("\n", 1500)) // more than is read along with [DONE]
	})
	for range 2 {
		arrived.Add(calls)
		var wg sync.WaitGroup
		for range calls {
			wg.Go(func() {
				if err := invoke(t, rt); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	}
	// A starved scheduler may let a few drains time out.
	if len(peers) > calls+calls/8 {
		t.Errorf("two waves of %d calls used %d connections", calls, len(peers))
	}
}

func TestCancelReachesTheServer(t *testing.T) {
	left := make(chan struct{})
	rt := serve(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, say("a"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		close(left)
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := rt.Stream(ctx, hello(), func(runtimes.Delta) { cancel() })
	wantFailure(t, err, runtimes.Aborted, final, "cancelled")
	<-left
}

// BenchmarkStream is a turn of an agent over loopback, server included: 20 messages and a tool go
// out, and 20 chunks come back.
func BenchmarkStream(b *testing.B) {
	chunk := event(`{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1700000000,"model":"m1",` +
		`"choices":[{"index":0,"delta":{"content":" lorem ipsum"},"finish_reason":null}]}`)
	body := []byte(strings.Repeat(chunk, 20) + finish("stop") + used(`"prompt_tokens":1400,"completion_tokens":60`) + done)
	rt := serve(b, Config{}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = w.Write(body)
	})
	req, text := hello(), strings.Repeat("x", 200)
	req.Tools = []runtimes.Tool{{Name: "echo", InputSchema: jsontext.Value(`{"type":"object","properties":{"text":{"type":"string"}}}`)}}
	for range 10 {
		req.Messages = append(req.Messages,
			runtimes.Message{Role: runtimes.RoleAssistant, ToolCalls: toolCalls{called("a", "echo", `{"text":"`+text+`"}`)}},
			runtimes.Message{Role: runtimes.RoleTool, ToolCallID: "a", Content: runtimes.Text(text)})
	}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := runtimes.Invoke(b.Context(), rt, req); err != nil {
			b.Fatal(err)
		}
	}
}
