// Package clis_test runs the real Claude Code, Codex and OpenCode, and the AI SDK example, through
// their runtimes and against a fake provider.
package clis_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/flowfleet/flowfleet/interop/internal/rig"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/bridge"
	"github.com/flowfleet/flowfleet/runtimes/claudecode"
	"github.com/flowfleet/flowfleet/runtimes/codex"
	"github.com/flowfleet/flowfleet/runtimes/opencode"
	"github.com/flowfleet/flowfleet/runtimes/process"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	key           = "dummy-key"
	servedModel   = "served-model"
	providerWords = "xyzzy"
)

type runtime interface {
	runtimes.Runtime
	Probe(context.Context) error
}

// A program is one of those under test.
type program struct {
	api, model string
	// command names installed files.
	command []string
	// env points the program at a provider.
	env   func(url string) map[string]string
	build func(process.Config) (runtime, error)
}

var (
	claudeCode = program{
		api: claudecode.API, model: "sonnet", command: []string{"clis/claude"},
		env: func(url string) map[string]string {
			return map[string]string{"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": key}
		},
		build: func(cfg process.Config) (runtime, error) { return claudecode.New(cfg) },
	}
	codexCLI = program{
		// This model is in the CLI's catalog, where it has tools.
		api: codex.API, model: "gpt-6.2-sol", command: []string{"clis/codex"},
		env: func(url string) map[string]string {
			return map[string]string{"OPENAI_BASE_URL": url + "/v1", "CODEX_API_KEY": key}
		},
		build: func(cfg process.Config) (runtime, error) { return codex.New(cfg) },
	}
	openCode = program{
		api: opencode.API, model: "fake/m1", command: []string{"clis/opencode"},
		env: func(url string) map[string]string {
			return map[string]string{
				"OPENCODE_DISABLE_MODELS_FETCH": "1",
				"OPENCODE_CONFIG_CONTENT": fmt.Sprintf(`{"provider":{"fake":{"npm":"@ai-sdk/openai-compatible",`+
					`"options":{"baseURL":"%s/v1","apiKey":%q},"models":{"m1":{"limit":{"context":128000,"output":4096}}}}}}`, url, key),
			}
		},
		build: func(cfg process.Config) (runtime, error) {
			cfg.StructuredOutput = process.Prompted
			return opencode.New(cfg)
		},
	}
	aiSDK = program{
		api: bridge.API, model: "m1", command: []string{"ai-sdk/node", "ai-sdk/main.mjs"},
		env:   func(url string) map[string]string { return map[string]string{"BASE_URL": url + "/v1", "API_KEY": key} },
		build: func(cfg process.Config) (runtime, error) { return bridge.New(cfg) },
	}

	clis = []program{claudeCode, codexCLI, openCode}
	all  = []program{claudeCode, codexCLI, openCode, aiSDK}
)

func each(t *testing.T, programs []program, test func(*testing.T, program)) {
	t.Parallel()
	for _, p := range programs {
		t.Run(p.api, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

// config gives the program a fresh home, and nothing of the test's own environment.
func (p program) config(t *testing.T, url string) process.Config {
	cfg := process.Config{Env: p.env(url), Timeout: rig.Patience}
	for _, file := range p.command {
		cfg.Command = append(cfg.Command, rig.Tool(t, file))
	}
	cfg.Env["HOME"], cfg.Env["PATH"] = t.TempDir(), "/usr/bin:/bin"
	return cfg
}

func (p program) runtime(t *testing.T, cfg process.Config) runtime {
	t.Helper()
	rt, err := p.build(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return rt
}

func (p program) start(t *testing.T, a act) (runtime, *provider) {
	provider := startProvider(t, a)
	return p.runtime(t, p.config(t, provider.url)), provider
}

func (p program) ask(text string) *runtimes.Request {
	return &runtimes.Request{Model: p.model, Messages: []runtimes.Message{{Role: runtimes.RoleUser, Content: runtimes.Text(text)}}}
}

func say(text string) act { return act{Script: runtimetest.Script{Text: text}} }

func wantOneRequest(t *testing.T, p *provider) {
	t.Helper()
	if n := len(p.requests()); n != 1 {
		t.Errorf("the provider got %d requests, want 1", n)
	}
}
