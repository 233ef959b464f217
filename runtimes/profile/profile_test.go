package profile

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func serve(t *testing.T, status int, body string) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server
}

func build(t *testing.T, configs map[string]Config, vars env) map[string]runtimes.Provider {
	t.Helper()
	providers, err := Build(configs, vars.get)
	if err != nil {
		t.Fatal(err)
	}
	return providers
}

func call(t *testing.T, p runtimes.Provider) error {
	t.Helper()
	_, err := runtimes.Invoke(t.Context(), p.Runtime, &runtimes.Request{Model: "m1", MaxOutputTokens: 8})
	return err
}

// wantError takes an empty text to mean no error.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestWhatEachProviderSends(t *testing.T) {
	seen := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet { // for a local server's window
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, limit, _ := strings.Cut(string(body), `"max_`)
		limit, _, _ = strings.Cut(limit, `"`)
		seen <- fmt.Sprint(r.URL.Path, " max_", limit, " ", r.Header["Authorization"], r.Header["X-Team"])
		fmt.Fprint(w, `{"choices":[{"message":{"content":"hi"}}]}`)
	}))
	defer server.Close()
	vars := env{"OPENAI_BASE_URL": server.URL + "/env", "OPENAI_API_KEY": "preset\n", "OLLAMA_HOST": server.Listener.Addr().String(), "OWN": "own"}
	own := server.URL + "/own"
	for _, tt := range []struct {
		name   string
		config *Config
		want   string
	}{
		{"openai", nil, "/env/chat/completions max_completion_tokens [Bearer preset] []"},
		{"ollama", nil, "/v1/chat/completions max_tokens [] []"},
		{"openai", &Config{Headers: env{"X-Team": "blue"}, LimitField: "max_tokens"}, "/env/chat/completions max_tokens [Bearer preset] [blue]"},
		{"openai", &Config{BaseURL: own}, "/own/chat/completions max_completion_tokens [] []"},
		{"openai", &Config{BaseURL: own, APIKeyEnv: "OPENAI_API_KEY"}, "/own/chat/completions max_completion_tokens [Bearer preset] []"},
		{"work", &Config{Preset: "openai"}, "/env/chat/completions max_completion_tokens [Bearer preset] []"},
		{"work", &Config{Preset: "groq", BaseURL: own}, "/own/chat/completions max_completion_tokens [] []"},
		{"local", &Config{BaseURL: own, APIKeyEnv: "OWN"}, "/own/chat/completions max_tokens [Bearer own] []"},
	} {
		configs := map[string]Config{}
		if tt.config != nil {
			configs[tt.name] = *tt.config
		}
		if err := call(t, build(t, configs, vars)[tt.name]); err != nil {
			t.Fatal(err)
		}
		if got := <-seen; got != tt.want {
			t.Errorf("%s %+v: got %s, want %s", tt.name, tt.config, got, tt.want)
		}
	}
}

func TestKeysAreReadForEachCall(t *testing.T) {
	vars := env{"OPENAI_BASE_URL": serve(t, 401, "").URL}
	openai := build(t, nil, vars)["openai"]
	err := call(t, openai)
	wantError(t, err, "set OPENAI_API_KEY")
	if f := runtimes.AsFailure(err); f.Code != runtimes.AuthenticationFailed || f.Retryable {
		t.Errorf("got %+v", f)
	}
	vars["OPENAI_API_KEY"] = "stale"
	wantError(t, call(t, openai), "check the key in OPENAI_API_KEY")
}

func TestPresetsNameTheFix(t *testing.T) {
	server := serve(t, 404, `{"error":{"message":"model 'm1' not found"}}`)
	providers := build(t, nil, env{"OLLAMA_HOST": server.URL, "OPENAI_BASE_URL": server.URL, "OPENAI_API_KEY": "k"})
	wantError(t, call(t, providers["ollama"]), "`ollama pull m1`")
	server.Close()
	wantError(t, call(t, providers["openai"]), "OPENAI_BASE_URL")
	wantError(t, call(t, build(t, nil, env{"OLLAMA_HOST": server.URL})["ollama"]), "`ollama serve`, or set OLLAMA_HOST")
}

func TestABadVariableFailsOnlyItsUsers(t *testing.T) {
	vars := env{"OPENAI_BASE_URL": "localhost:8000", "OLLAMA_HOST": "unix:///run/ollama"}
	providers := build(t, nil, vars)
	wantError(t, call(t, providers["openai"]), "OPENAI_BASE_URL must be an http or https URL")
	wantError(t, call(t, providers["ollama"]), "OLLAMA_HOST must be a host")
	_, err := Build(map[string]Config{"ollama": {}}, vars.get)
	wantError(t, err, "provider ollama: OLLAMA_HOST must be")
}

func TestReplayProvider(t *testing.T) {
	c := Config{
		API: APIReplay, File: filepath.Join(t.TempDir(), "calls.jsonl"),
		AuthOrigin: "tape", Models: map[string]runtimes.ModelFacts{"m1": {ContextWindow: 9}},
	}
	configs := map[string]Config{"openai": c}
	_, err := Build(configs, env{}.get)
	wantError(t, err, "calls.jsonl")
	wantError(t, Probe(t.Context(), "openai", c, env{}.get, nil), "calls.jsonl")

	if err := os.WriteFile(c.File, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	wantError(t, Probe(t.Context(), "openai", c, env{}.get, nil), "")
	p := build(t, configs, nil)["openai"]
	wantError(t, call(t, p), "has no answer")
	if p.AuthOrigin != "tape" || p.Models["m1"].ContextWindow != 9 {
		t.Errorf("got %+v", p)
	}
}

func TestOllamaURL(t *testing.T) {
	for value, want := range map[string]string{
		"gpu":                        "http://gpu:11434/v1",
		"gpu:8080/":                  "http://gpu:8080/v1",
		":8080":                      "http://127.0.0.1:8080/v1",
		"gpu:99999":                  "http://gpu:11434/v1",
		"0.0.0.0":                    "http://127.0.0.1:11434/v1",
		"[::]:8080":                  "http://[::1]:8080/v1",
		"::1":                        "http://[::1]:11434/v1",
		"[::1]":                      "http://[::1]:11434/v1",
		`" gpu "`:                    "http://gpu:11434/v1",
		"''":                         "http://127.0.0.1:11434/v1",
		"http://gpu":                 "http://gpu:80/v1",
		"https://gpu.example/ollama": "https://gpu.example:443/ollama/v1",
		"http://gpu:8080/v1/":        "http://gpu:8080/v1",
		"ollama.com":                 "https://ollama.com:443/v1",
	} {
		if got, err := ollamaURL(value); err != nil || got != want {
			t.Errorf("%q: got %s, %v, want %s", value, got, err, want)
		}
	}
}

func TestCheck(t *testing.T) {
	const url = "http://127.0.0.1:8000/v1"
	for _, tt := range []struct {
		name   string
		config Config
		field  string
	}{
		{"a:b", Config{BaseURL: url}, ""},
		{"local", Config{}, "base_url"},
		{"local", Config{BaseURL: "user:SECRET@host"}, "base_url"},
		{"local", Config{API: "grpc"}, "api"},
		{"local", Config{API: APIReplay}, "file"},
		{"local", Config{API: APIReplay, File: "f", BaseURL: url}, "base_url"},
		{"openai", Config{File: "f"}, "file"},
		{"local", Config{Preset: "opnai"}, "preset"},
		{"local", Config{API: APIProcess}, "command"},
		{"codex", Config{API: APIOpenAIChat}, "base_url"},
		{"codex", Config{StructuredOutput: "prompted"}, "structured_output"},
		{"opencode", Config{StructuredOutput: "native"}, "structured_output"},
		{"anthropic", Config{LimitField: "max_tokens"}, "limit_field"},
		{"openai", Config{ReasoningField: "thoughts"}, "reasoning_field"},
		{"openai", Config{APIKeyEnv: "sk-SECRET"}, "api_key_env"},
		{"openai", Config{Headers: env{"X-Key": "SECRET\n"}}, "headers"},
		{"openai", Config{Headers: env{"X-Key: SECRET": ""}}, "headers"},
		{"openai", Config{Timeout: -1}, "timeout"},
		{"openai", Config{LimitField: "n_predict"}, "limit_field"},
		{"openai", Config{Models: map[string]runtimes.ModelFacts{"m1": {Price: &runtimes.Price{Output: new(-1.0)}}}}, "models.m1.price.output"},
	} {
		err := Check(tt.name, tt.config)
		if e, ok := errors.AsType[*FieldError](err); !ok || e.Field != tt.field || strings.Contains(e.Reason, "SECRET") {
			t.Errorf("%+v: got %v, want a fault in %q", tt.config, err, tt.field)
		}
	}
}

func TestProbe(t *testing.T) {
	for name, tt := range map[string]struct {
		provider string
		status   int
		body     string
		want     string
	}{
		"listed":          {"local", 200, `{"data":[{"id":"m0"},{"id":"m1"}]}`, ""},
		"bare list":       {"local", 200, `[{"id":"models/m1"}]`, ""},
		"not listed":      {"local", 200, `{"data":[{"id":"m2"}]}`, `has no model "m1"; it lists ["m2"]`},
		"any name serves": {"local", 200, `{"data":[{"id":"/tmp/x.gguf","owned_by":"llamacpp"}]}`, ""},
		"no list":         {"local", 404, ``, ""},
		"empty list":      {"local", 200, `{"data":[]}`, ""},
		"web page":        {"local", 200, `<html>`, "the base_url of provider local"},
		"wants a key":     {"local", 401, ``, "give provider local an api_key_env"},
		"key not set":     {"openai", 200, `{}`, "set OPENAI_API_KEY"},
		"default tag":     {"ollama", 200, `{"data":[{"id":"m1:latest"}]}`, ""},
		"dated":           {"local", 200, `{"data":[{"id":"m1-20250929"}]}`, ""},
		"nothing pulled":  {"ollama", 200, `{"data":null}`, "`ollama pull m1`"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, "/models") {
					t.Errorf("the probe sent %s %s", r.Method, r.URL)
				}
				w.WriteHeader(tt.status)
				fmt.Fprint(w, tt.body)
			}))
			defer server.Close()
			var c Config
			if !IsPreset(tt.provider) {
				c.BaseURL = server.URL
			}
			vars := env{"OLLAMA_HOST": server.URL, "OPENAI_BASE_URL": server.URL}
			wantError(t, Probe(t.Context(), tt.provider, c, vars.get, []string{"m1"}), tt.want)
		})
	}
}
