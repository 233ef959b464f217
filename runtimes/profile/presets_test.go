package profile

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
	"github.com/flowfleet/flowfleet/runtimes/internal/httpapi/apitest"
)

func provider(t *testing.T, name string, c Config) runtimes.Provider {
	t.Helper()
	p, err := New(name, c, env{}.get)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestEveryPresetPassesThePayloadCheck(t *testing.T) {
	url, checked := serve(t, http.StatusTeapot, "").URL, errors.New("checked")
	for name, p := range presets {
		if !slices.Contains(httpAPIs, p.api) {
			continue
		}
		for _, api := range httpAPIs {
			for _, model := range []string{"anthropic/claude-haiku-4.5", "claude-opus-5"} {
				for _, level := range []contract.Level{"", "off", "low", "medium", "high", "xhigh", "max"} {
					req := apitest.Hello()
					req.Model, req.ThinkLevel, req.MaxOutputTokens = model, string(level), 40000
					req.Tools, req.OutputSchema = []runtimes.Tool{{Name: "f"}}, []byte(`{"properties":{"reasoning":{},"model":{}}}`)
					req.BeforeSend = func(p runtimes.Payload) error {
						asked := contract.Route{MaxOutputTokens: 40000}
						asked.Model.ID = model
						sent, err := contract.ReadPayload(contract.API(p.API), p.Body, asked)
						if on := level != "" && level != "off"; err != nil || sent.Thinking != on || on && sent.ThinkingLevel != level {
							t.Errorf("%s at level %q: %s reads as %+v, %v", name, level, p.Body, sent, err)
						}
						return checked
					}
					if _, err := runtimes.Invoke(t.Context(), provider(t, name, Config{API: api, BaseURL: url}).Runtime, req); !errors.Is(err, checked) {
						t.Errorf("%s with %s: %v", name, api, err)
					}
				}
			}
		}
	}
}

func TestCatalog(t *testing.T) {
	for name, model := range map[string]string{
		"openai": "gpt-5-2025-08-07", "anthropic": "claude-haiku-4-5", "azure": "gpt-5", "gemini": "gemini-3.6-flash",
		"openrouter": "amazon/nova-2-lite-v1", "groq": "qwen/qwen3-32b", "deepseek": "deepseek-v4-pro",
	} {
		facts := provider(t, name, Config{BaseURL: "http://provider.test"}).Facts(model)
		if facts.ContextWindow == 0 || facts.SafeOutputTokens == 0 || facts.MaxOutputTokens != 0 || facts.Price == nil {
			t.Errorf("%s:%s: got %+v", name, model, facts)
		}
	}
	const model = "claude-haiku-4-5"
	facts := provider(t, "anthropic", Config{Models: map[string]runtimes.ModelFacts{model: {ContextWindow: 9, TextOnly: true}}}).Facts(model)
	if p := facts.Price; facts.ContextWindow != 9 || facts.Vision || *p.CacheRead >= *p.Input || *p.CacheCreation <= *p.Input {
		t.Errorf("got %+v at %+v", facts, p)
	}
}

// serveLocal has a window of 1000 tokens, and says that it read as many as it is told.
func serveLocal(t *testing.T, path, window string, read int, asked *atomic.Int32) string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		fmt.Fprint(w, window)
	})
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"choices":[{"message":{"content":"hi"}}],"usage":{"prompt_tokens":%d}}`, read)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

const ollamaWindow = `{"models":[{"name":"m0","context_length":5},{"name":"m1:latest","context_length":1000}]}`

func TestLocalServersAreAskedOnceAndLate(t *testing.T) {
	for name, tt := range map[string][2]string{
		"ollama":   {"/api/ps", ollamaWindow},
		"llamacpp": {"/props", `{"default_generation_settings":{"n_ctx":1000}}`},
		"vllm":     {"/v1/models", `{"data":[{"id":"m1","max_model_len":1000}]}`},
		"lmstudio": {"/api/v0/models", `{"data":[{"id":"m1","max_context_length":9999,"loaded_context_length":1000}]}`},
	} {
		var asked atomic.Int32
		p := provider(t, name, Config{BaseURL: serveLocal(t, tt[0], tt[1], 5, &asked)})
		if p.Facts("m1").ContextWindow != 0 || asked.Load() != 0 {
			t.Errorf("%s was asked early", name)
		}
		wantError(t, errors.Join(call(t, p), call(t, p)), "")
		if got := p.Facts("m1").ContextWindow; got != 1000 || asked.Load() != 1 {
			t.Errorf("%s: got a window of %d from %d questions", name, got, asked.Load())
		}
	}
}

func TestOllamaCannotCutSilently(t *testing.T) {
	for name, tt := range map[string]struct {
		first, last, read int // words, words, tokens
		want              string
	}{
		"fits":                    {100, 100, 230, "whole"},
		"the only message is cut": {0, 2000, 1000, "cut"},
		"a long one is dropped":   {2000, 10, 30, "cut"},
		"short ones are dropped":  {20, 800, 950, "cut"},
		"made-up usage":           {1, 1, 5000, "whole"},
		"cannot tell":             {300, 300, 700, "warned"},
	} {
		req := apitest.Hello()
		req.Messages = []runtimes.Message{apitest.User(strings.Repeat("word ", tt.first)), apitest.User(strings.Repeat("word ", tt.last))}
		p := provider(t, "ollama", Config{BaseURL: serveLocal(t, "/api/ps", ollamaWindow, tt.read, new(atomic.Int32))})
		got := "whole"
		if result, err := runtimes.Invoke(t.Context(), p.Runtime, req); err != nil && runtimes.AsFailure(err).Cause == runtimes.CauseOverflow {
			got = "cut"
		} else if err != nil {
			t.Fatal(err)
		} else if len(result.Warnings) > 0 {
			got = "warned"
		}
		if got != tt.want {
			t.Errorf("%s: got %s, want %s", name, got, tt.want)
		}
	}
}

func TestOllamaFailsNoCallWithoutEvidence(t *testing.T) {
	for name, tt := range map[string]struct{ running, usage string }{
		"a long reply": {ollamaWindow, `"prompt_tokens":12,"completion_tokens":2000`},
		"no list":      {"", `"prompt_tokens":999,"completion_tokens":2000`},
		"no window":    {`{"models":[{"name":"m1"}]}`, `"prompt_tokens":999`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/api/ps" {
				fmt.Fprint(w, tt.running)
				return
			}
			fmt.Fprintf(w, `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}],"usage":{%s}}`, tt.usage)
		}))
		t.Cleanup(server.Close)
		if err := call(t, provider(t, "ollama", Config{BaseURL: server.URL + "/v1"})); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestABareAnthropicAddressGetsItsVersion(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"stop_reason":"end_turn"}`) })
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, c := range []Config{{}, {BaseURL: server.URL}, {BaseURL: server.URL + "/"}, {BaseURL: server.URL + "/v1"}} {
		p, err := New("anthropic", c, env{"ANTHROPIC_BASE_URL": server.URL, "ANTHROPIC_API_KEY": "k"}.get)
		if err != nil {
			t.Fatal(err)
		}
		wantError(t, call(t, p), "")
	}
}

func TestProvidersOnOneHostHaveTheirOwnOrigins(t *testing.T) {
	url := serve(t, http.StatusOK, `{"choices":[{"message":{"reasoning":"hm"},"finish_reason":"stop"}]}`).URL
	origin := func(name, address string) string {
		result, err := runtimes.Invoke(t.Context(), provider(t, name, Config{BaseURL: address}).Runtime, apitest.Hello())
		if err != nil {
			t.Fatal(err)
		}
		return result.Message.Origin
	}
	first := origin("a", url+"/x")
	if first == origin("b", url+"/x") || first == origin("a", url+"/y") {
		t.Errorf("another provider has the origin %q", first)
	}
	if got := origin("a", strings.Replace(url, "://", "://u:SECRET@", 1)+"/x/?key=SECRET"); got != first {
		t.Errorf("with secrets the origin is %q, want %q", got, first)
	}
}

func TestALocalServerGetsMaxTokensForAnyModel(t *testing.T) {
	url, req := serve(t, http.StatusTeapot, "").URL, apitest.Hello()
	req.Model = "gpt-5"
	req.BeforeSend = func(p runtimes.Payload) error { return errors.New(string(p.Body)) }
	for name, want := range map[string]string{"ollama": `"max_tokens"`, "proxy": `"max_completion_tokens"`} {
		_, err := runtimes.Invoke(t.Context(), provider(t, name, Config{BaseURL: url}).Runtime, req)
		wantError(t, err, want)
	}
}

func TestProbeNoticesAWrongKeyBehindAPublicList(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/key" && r.Header.Get("Authorization") != "Bearer right" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"data":[{"id":"a/b"}]}`)
	}))
	defer server.Close()
	c := Config{BaseURL: server.URL, APIKeyEnv: "KEY"}
	wantError(t, Probe(t.Context(), "openrouter", c, env{"KEY": "wrong"}.get, nil), "check the key in KEY")
	wantError(t, Probe(t.Context(), "openrouter", c, env{"KEY": "right"}.get, []string{"a/b:nitro"}), "")
}

func TestProgramsAreWired(t *testing.T) {
	for _, api := range programAPIs {
		c := Config{API: api, Command: []string{t.TempDir() + "/absent"}}
		wantError(t, Probe(t.Context(), "p", c, env{}.get, nil), "absent")
	}
	if can := provider(t, "opencode", Config{StructuredOutput: "prompted"}).Runtime.Capabilities(); can.StructuredTools != runtimes.Prompted {
		t.Errorf("got %+v", can)
	}
}

func TestConform(t *testing.T) {
	wordy := fake.Say("ok")
	wordy.Result.Usage.Output = 500
	p := runtimes.Provider{Runtime: fake.New(fake.Say("ok"), wordy)}
	wantError(t, Conform(t.Context(), p, "m1"), "")
	wantError(t, Conform(t.Context(), p, "m1"), "the reply has 500")
	wantError(t, Conform(t.Context(), p, "m1"), "no step left")
}
