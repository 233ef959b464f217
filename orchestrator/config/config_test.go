package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/orchestrator/config"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/profile"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func getenv(name string) (string, bool) {
	value, ok := map[string]string{"LLM_HOST": "llm.test", "TOKEN": "${hunter2}", "BLANK": "", "LINES": "hunter2\nx"}[name]
	return value, ok
}

// load reads text as the fleet.yaml of the current directory.
func load(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	must(t, os.WriteFile("fleet.yaml", []byte(text), 0o600))
	return config.Load("fleet.yaml", getenv)
}

func TestEveryKeyHoweverTheFilesWereSaved(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			s, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(s))
			must(t, err)
			return s
		}
	}
	for name, save := range map[string]func(string) string{
		"clean":            func(s string) string { return s },
		"BOM":              func(s string) string { return "\uFEFF" + s },
		"CRLF":             crlf,
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS("testdata")))
			for _, file := range []string{"fleet.yaml", "prompts/support.md"} {
				data, err := os.ReadFile(filepath.Join(dir, file))
				must(t, err)
				must(t, os.WriteFile(filepath.Join(dir, file), []byte(save(string(data))), 0o600))
			}
			t.Chdir(filepath.Join(dir, "prompts"))
			c, err := config.Load("../fleet.yaml", getenv)
			must(t, err)
			must(t, c.CheckAgents())
			must(t, c.CheckWhole())
			checkCoordinatorsHalf(t, c, dir)
			checkWorkersHalf(t, c, dir)
		})
	}
}

func checkCoordinatorsHalf(t *testing.T, c *config.Config, dir string) {
	t.Helper()
	policy, err := contract.Load(filepath.Join(dir, "policy.json"))
	must(t, err)
	main := flow.AgentDef{
		ID:            "main",
		Model:         runtimes.ModelRef{Provider: "local", Model: "qwen3:0.6b"},
		Models:        []runtimes.ModelRef{{Provider: "ollama", Model: "qwen3"}, {Provider: "tape", Model: "any"}},
		Tools:         []string{"note", "refund", "read_*"},
		DenyTools:     []string{"grep", "shell"},
		Sampling:      runtimes.Sampling{Temperature: new(0.0), TopP: new(0.9), Stop: []string{"END"}, Seed: new(int64(-7))},
		MaxIterations: 50, MaxOutputTokens: 512, Contract: policy,
	}
	support := main
	support.ID, support.Prompt = "support", "You answer tickets.\nBe kind, naïve or not."
	support.MaxIterations, support.Sampling.Stop = 5, []string{"\n\n", "END"}
	workspaces := map[string]string{"docs": filepath.Join(dir, "prompts"), "data": "/srv/data"}

	equal(t, flow.Registry{
		Agents: map[string]flow.AgentDef{"main": main, "support": support, "brief": {
			ID: "brief", Model: runtimes.ModelRef{Provider: "openai", Model: "gpt-5"}, MaxIterations: 50,
			Prompt: "Be brief, café style.\n\n# Prices are in $, as in ${PRICE}.\n",
		}},
		Flows: map[string]flow.Spec{
			"triage": {ID: "triage", Agent: "main", Session: "reuse", Sandbox: "workspace", Pool: "default"},
			"batch":  {ID: "batch", Agent: "support", Session: "fresh", Sandbox: "none", Pool: "night"},
		},
		Routing: []flow.Route{{Agent: "main", Channel: "slack", Flow: "triage"}, {Agent: "main", Flow: "batch"}},
		Tenants: map[string]flow.Tenant{
			"acme":   {Agents: []string{"main"}, Contract: policy, Workspaces: workspaces},
			"locked": {Agents: []string{}},
			"open":   {},
		},
	}, c.Registry)
	equal(t, map[string]map[string]string{"acme": workspaces}, c.Workspaces())
}

func checkWorkersHalf(t *testing.T, c *config.Config, dir string) {
	t.Helper()
	providers, err := c.Providers()
	must(t, err)
	equal(t, map[string]profile.Config{
		"local": {
			API: "openai-chat", BaseURL: "http://llm.test:8000/v1", APIKeyEnv: "LOCAL_KEY", AuthOrigin: "lab",
			Headers: map[string]string{"X-Token": "Bearer ${hunter2}", "X-Version": "1.10"},
			Timeout: 90 * time.Second, LimitField: "max_completion_tokens",
			Models: map[string]runtimes.ModelFacts{"qwen3:0.6b": {
				TextOnly: true, ContextWindow: 128000, MaxOutputTokens: 8192,
				Price: &runtimes.Price{Input: new(1.0), Output: new(4.0), CacheRead: new(0.0), CacheCreation: new(1.25)},
			}},
		},
		"tape": {API: "replay", File: filepath.Join(dir, "tape.jsonl")},
	}, providers)

	commands, err := c.Commands()
	must(t, err)
	equal(t, []tools.CommandConfig{{
		Name: "refund", Description: "Refund an order.\n", Dir: dir,
		InputSchema: jsontext.Value(`{"type":"object","properties":{"order":{"type":"string"},` +
			`"cents":{"type":"integer","maximum":1e6}},"required":["order"],"additionalProperties":false}`),
		Argv:  []string{filepath.Join(dir, "refund.sh"), "007", "1.10", "True", "null", "0x1F", "1e3", "", "$HOME"},
		Env:   map[string]string{"KEY": "${hunter2}", "COST": "$5", "DEBUG": "no", "RATE": "0.50"},
		Claim: tools.Paths, Idempotent: true, Timeout: 90 * time.Second,
	}}, commands)

	note := prepare(t, c, "note", `{"text":""}`)
	if note.Claim != tools.Global || !note.Idempotent || note.Timeout != time.Second || note.Description != "Remember." {
		t.Errorf("note was not adjusted: %+v", note)
	}
	equal(t, tools.Shared, prepare(t, c, "list_dir", "").Claim)
}

func prepare(t *testing.T, c *config.Config, name, args string) *tools.Tool {
	t.Helper()
	all, err := c.Tools()
	must(t, err)
	catalog, err := tools.NewCatalog(all...)
	must(t, err)
	set, err := catalog.Select([]string{"*"}, nil)
	must(t, err)
	tool, _, err := set.Prepare(name, args)
	must(t, err)
	return tool
}

func TestOneAgentIsEnough(t *testing.T) {
	t.Chdir(t.TempDir())
	want := config.ForModel(runtimes.ModelRef{Provider: "ollama", Model: "qwen3"})
	must(t, want.CheckWhole())
	equal(t, map[string]flow.Tenant{"default": {}}, want.Registry.Tenants)
	for _, text := range []string{
		"agents: {main: {model: ollama:qwen3}}",
		`{"agents":{"main":{"model":"ollama:qwen3"}}}`,
		"# Ours.\n---\nagents:\n  main:\n    model: !!str ollama:qwen3\ntools:\ntenants:\nrouting:\n...\n",
		"%YAML 1.2\n---\nagents: {main: {model: ollama:qwen3}}\n---\n# The end.\n",
		"agents: {main: {<<: [{model: ollama:qwen3}, {model: a:b}]}}",
	} {
		got, err := load(t, text)
		must(t, err)
		equal(t, want.Registry, got.Registry)
	}
}

func TestColonsInsideBraces(t *testing.T) {
	t.Chdir(t.TempDir())
	c, err := load(t, `
providers: {ollama: {models: {qwen3:0.6b: {context_window: 9}}}}
agents: {main: {model: ollama:a, models: [ollama:qwen3:0.6b, openai:b]}}
tools: {t: {command: [a, http://a.test:80, 12:030, "x:y"]}}`)
	must(t, err)
	equal(t, []runtimes.ModelRef{{Provider: "ollama", Model: "qwen3:0.6b"}, {Provider: "openai", Model: "b"}}, c.Registry.Agents["main"].Models)
	providers, err := c.Providers()
	must(t, err)
	equal(t, map[string]runtimes.ModelFacts{"qwen3:0.6b": {ContextWindow: 9}}, providers["ollama"].Models)
	commands, err := c.Commands()
	must(t, err)
	equal(t, []string{"a", "http://a.test:80", "12:030", "x:y"}, commands[0].Argv)
}

func TestABlockOfTextIsKeptAsItIs(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, header := range []string{"|", "| # A comment."} {
		c, err := load(t, agent+"    prompt: "+header+"\n      a\tb:\u00a0c\n      ---\n    seed: 1")
		must(t, err)
		equal(t, "a\tb:\u00a0c\n---\n", c.Registry.Agents["main"].Prompt)
	}
}

func TestForModelChecksItsProvider(t *testing.T) {
	err := config.ForModel(runtimes.ModelRef{Provider: "olama", Model: "qwen3"}).CheckWhole()
	if err == nil || !strings.HasPrefix(err.Error(), `unknown provider "olama"`) {
		t.Errorf("error = %v", err)
	}
}

func TestACommandReplacesABuiltInAndRunsInTheFilesFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	c, err := load(t, "tools: {grep: {command: [sh, -c, 'echo *']}}")
	must(t, err)
	t.Chdir(t.TempDir())
	tool := prepare(t, c, "grep", "")
	got, err := tool.Invoke(t.Context(), tools.Call{})
	must(t, err)
	equal(t, "fleet.yaml\n", got)
	equal(t, tools.Global, tool.Claim)
}
