package config_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/orchestrator/config"
)

// agent is three lines, after which a test may add to main.
const agent = "agents:\n  main:\n    model: ollama:m\n"

// wantError checks an error's form and start. The password hunter2 must never be in it.
func wantError(t *testing.T, err error, start string) {
	t.Helper()
	if _, ok := errors.AsType[*config.Error](err); !ok || !strings.HasPrefix(err.Error(), "fleet.yaml:"+start) ||
		strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("\n got %v\nwant fleet.yaml:%s", err, start)
	}
}

func TestLoadRefuses(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("bad.json", []byte("{\n\"thinkng\": true}"), 0o600))
	must(t, os.WriteFile("blank.md", []byte("\n"), 0o600))
	for _, tt := range []struct{ text, want string }{
		// The file.
		{"", "1: the file is empty"},
		{"# Nothing yet.\n---\n", "1: the file is empty"},
		{"- a", "1: must be a map"},
		{agent + "---\ntools:", "5: a second YAML document"},
		{"agents:\n\tmain: hunter2", "2: this line is indented with a tab"},
		{"# a\r\n# b\r\nagents:\r\n  main: 1\r\n", "4: agents.main: must be a map"},
		{agent + "    prompt: caf\xe9", "4: this is not UTF-8"},
		{agent + "    prompt: \"hunter2", "4: not valid YAML"},
		{agent + "    prompt: |hunter2\n      x", "4: not valid YAML"},
		{agent + "    prompt: Rule: hunter2", "4: not valid YAML"},
		{agent + "    prompt: *hunter2", "4: agents.main.prompt: this alias names no anchor"},
		{agent + "    prompt: !env hunter2", "4: agents.main.prompt: YAML tags"},
		{agent + "    model: a:b", "4: agents.main.model: this key is repeated; it is also on line 3"},
		{agent + "    prompt: a\tb", "4: text with a tab in it needs quotes"},
		{agent + "    prompt:\u00a0a\n    seed: 1", "4: this line has a no-break space"},
		{agent + "\u00a0\u00a0prompt: a", "4: this line has a no-break space"},
		{"---\n---\n" + agent, "3: a second YAML document"},
		{agent + "    <<: 1", "4: agents.main.<<: only maps"},
		{"agents: &a {main: *a}", "1: agents.main: this alias names no anchor"},

		// Keys.
		{"agent: {}", "1: agent: unknown key; the keys allowed here are agents, auth, flows"},
		{agent + "    promt: hunter2", "4: agents.main.promt: unknown key; the keys allowed here are approval_timeout, budget"},
		{"providers: {openai: {extra_body: {messages: []}}}", "1: providers.openai.extra_body: must not replace the messages"},
		{"providers: {openai: {api_key:hunter2}}", "1: providers.openai.api_key: a space must follow the colon"},

		// Agents.
		{"agents:\n  main:\n    prompt: a", "2: agents.main.model: is required"},
		{"agents: {a.b: {}}", "1: agents.a.b: the name may hold only"},
		{"agents: {main: {model: gpt-5}}", "1: agents.main.model: must be PROVIDER:MODEL"},
		{agent + "    models:\n      - a:b\n      - a: b", "6: agents.main.models[1]: must be PROVIDER:MODEL, with no space"},
		{agent + "    max_iterations: 0", "4: agents.main.max_iterations: must be a whole number from 1"},
		{agent + "    max_output_tokens: -1", "4: agents.main.max_output_tokens: must be a whole number from 1"},
		{agent + "    seed: 1.5", "4: agents.main.seed: must be a whole number"},
		{agent + "    temperature: 0,7", "4: agents.main.temperature: must be a number from 0 to 2"},
		{agent + "    top_p: NaN", "4: agents.main.top_p: must be a number from 0 to 1"},
		{agent + "    stop: ['']", "4: agents.main.stop[0]: cannot be empty"},
		{agent + "    tools: note", "4: agents.main.tools: must be a list"},
		{agent + "    tools: [note grep]", "4: agents.main.tools[0]: may hold only"},
		{agent + "    prompt: a\n    prompt_file: b", "5: agents.main.prompt_file: an agent may have prompt or prompt_file, not both"},
		{agent + "    prompt_file: absent.md", "4: agents.main.prompt_file: /"},
		{agent + "    prompt_file: blank.md", "4: agents.main.prompt_file: /"},
		{agent + "    prompt_file: ~/p.md", "4: agents.main.prompt_file: ~ and ${VAR} are not expanded"},
		{agent + "    contract: bad.json", "4: agents.main.contract: /"},
		{agent + "    contract:", "4: agents.main.contract: has no value"},

		// Flows, routes and tenants.
		{"flows: {f: {agent: mian}}\n" + agent, `1: flows.f.agent: unknown agent "mian"; the agents are: main`},
		{"flows: {f: {session: new}}", "1: flows.f.session: must be one of child, fresh, reuse"},
		{"flows: {f: {strict_model: 'p:a', preferred_model: 'p:b'}}", "1: flows.f.preferred_model: a flow may have strict_model or preferred_model, not both"},
		{agent + "    subagents: [helper]", `4: agents.main.subagents[0]: unknown agent "helper"`},
		{agent + "    budget: {usd: 0}", "4: agents.main.budget.usd: must be above zero"},
		{agent + "    compaction: {threshold: 1.5}", "4: agents.main.compaction.threshold: must be a number from 0 to 1"},
		{agent + "    output_schema: {type: text}", "4: agents.main.output_schema: "},
		{agent + "    stop_hooks: [{name: lint}]", "4: agents.main.stop_hooks[0].command: is required"},
		{"flows: {f: {pool: a.b}}", "1: flows.f.pool: may hold only"},
		{"flows: {f: {}}", "1: flows.f.agent: is required"},
		{agent + "routing: [{agent: main, flow: f}]", `4: routing[0].flow: unknown flow "f"`},
		{agent + "routing: [{agent: x, flow: f}]", `4: routing[0].agent: unknown agent "x"`},
		{"routing:\n- {agent: a, flow: f}\n- {agent: a, flow: g}", "3: routing[1]: the route on line 2 has the same"},
		{agent + "tenants: {a: {agents: [main, x]}}", `4: tenants.a.agents[1]: unknown agent "x"`},
		{"tenants:\n  a:\n    agents:", "3: tenants.a.agents: has no value; write []"},
		{"tenants: {a: {workspaces: {a/b: c}}}", "1: tenants.a.workspaces.a/b: the name may hold only"},

		// Providers.
		{"providers:\n  p:\n    api: openai-chat", "2: providers.p.base_url: is required"},
		{"providers:\n  p:\n    base_url: ${URL}\n    api: opnai", "4: providers.p.api: "},
		{"providers:\n  openai:\n    base_url: hunter2", "3: providers.openai.base_url: "},
		{"providers:\n  openai:\n    api_key_env: sk-hunter2", "3: providers.openai.api_key_env: "},
		{"providers:\n  openai:\n    base_url: ${URL:-hunter2}", "3: providers.openai.base_url: write a variable as ${NAME}"},
		{"providers: {openai: {headers: {Bearer hunter2}}}", "1: providers.openai.headers.Bearer…: the name"},
		{"providers: {openai: {headers: {A: Bearer\u00a0hunter2}}}", "1: providers.openai.headers.A: has a no-break space"},
		{"providers: {openai: {env: {A: b}}}", "1: providers.openai.env: has no use with api: openai-chat"},
		{"providers: {p: {api: process}}", "1: providers.p.command: is required"},
		{"providers: {p: {preset: olama}}", "1: providers.p.preset: must be one of anthropic, azure"},
		{"providers: {openai: {timeout: 30}}", "1: providers.openai.timeout: must be a duration with a unit"},
		{agent + "    think_level: loud", "4: agents.main.think_level: must be one of off, minimal"},
		{"providers: {openai: {models: {m: {price: {input: -1}}}}}", "1: providers.openai.models.m.price.input: must be a number"},

		// Tools.
		{"tools: {refund: {claim: shared}}", "1: tools.refund: has no command, and is none of the built-in tools: edit_file, grep"},
		{"tools: {note: {env: {A: b}}}", "1: tools.note.env: only a tool with a command"},
		{"tools: {note: {timeout: 0s}}", "1: tools.note.timeout: must be longer than zero"},
		{"tools: {note: {idempotent: yes}}", "1: tools.note.idempotent: must be true or false"},
		{"tools: {t: {command: ./a.sh hunter2}}", "1: tools.t.command: must be a list of a program"},
		{"tools: {t: {command: []}}", "1: tools.t.command: must be a list of a program"},
		{"tools: {t: {env: {KEY=hunter2}}}", "1: tools.t.env.KEY…: the name cannot"},
		{"tools: {t: {env: {KEY: ${hunter2}}}}", "1: not valid YAML"},
		{"tools:\n  t:\n    env:\n      KEY:\n      B: c", "4: tools.t.env.KEY: has no value"},
		{"tools: {t: {input_schema: {type: string}}}", `1: tools.t.input_schema: must have the type "object"`},
		{"tools: {t: {input_schema: {type: object, required: a}}}", "1: tools.t.input_schema: not a JSON Schema"},
		{"tools: {t: {input_schema: {enum: [010]}}}", "1: tools.t.input_schema.enum[0]: write a number as JSON does"},
	} {
		_, err := load(t, tt.text)
		wantError(t, err, tt.want)
	}
}

func TestAMissingFile(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := config.Load("fleet.yaml", getenv)
	wantError(t, err, " no such file")
	equal(t, true, errors.Is(err, fs.ErrNotExist))
}

func TestLimits(t *testing.T) {
	t.Chdir(t.TempDir())
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x]\n")
	for i := range 30 {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9)+"x")
	}
	for text, want := range map[string]string{
		bomb.String():                    "7: a6[7]: with its aliases written out, this is larger than the limit of 8 MiB",
		strings.Repeat("#", 1<<20+1):     " the file is larger than the limit of 1 MiB",
		strings.Repeat("[", 10_000):      "1: values are nested more than 64 deep",
		strings.Repeat("- ", 10_000):     "1: values are nested more than 64 deep",
		strings.Repeat("a: b\n", 20_001): "20001: the file has more than 20000 keys",
	} {
		_, err := load(t, text)
		wantError(t, err, want)
	}
}

func TestOnlyTheWorkersHalfNeedsTheEnvironment(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, tt := range []struct{ text, want string }{
		{"providers:\n  openai:\n    base_url: ${URL}/v1", "3: providers.openai.base_url: the environment variable URL is not set"},
		{"providers:\n  codex:\n    env: {A: '${A}'}", "3: providers.codex.env.A: the environment variable A is not set"},
		{"providers:\n  openai:\n    base_url: ${BLANK}", "3: providers.openai.base_url: ${BLANK} is set, but empty"},
		{"providers:\n  openai:\n    base_url: ${TOKEN}", "3: providers.openai.base_url: "},
		{"providers:\n  openai:\n    headers:\n      Z: ${A}\n      B: ${B}", "4: providers.openai.headers.Z: the environment variable A is not set"},
		{"providers:\n  openai:\n    headers: {A: '${LINES}'}", "3: providers.openai.headers"},
		{"tools:\n  t:\n    command: [a]\n    env:\n      K: ${TOKEN}${KEY}", "5: tools.t.env.K: the environment variable KEY is not set"},
	} {
		c, err := load(t, tt.text)
		must(t, err)
		if _, err = c.Providers(); err == nil {
			_, err = c.Tools()
		}
		wantError(t, err, tt.want)
	}
}

func TestTheHalvesAreCheckedOnlyOnRequest(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, tt := range []struct{ text, want string }{
		{"tools:", "1: agents: at least one agent is required"},
		{"tools:\nagents: {}", "2: agents: at least one agent is required"},
		{agent + "    models: [mine:m]", `4: agents.main.models[0]: unknown provider "mine"`},
		{agent + "    tools: [note, files_*, refund]", `4: agents.main.tools[2]: unknown tool "refund"; the tools are: edit_file, grep`},
		{agent + "    deny_tools: [gerp]", `4: agents.main.deny_tools[0]: unknown tool "gerp"`},
	} {
		c, err := load(t, tt.text)
		must(t, err)
		wantError(t, errors.Join(c.CheckAgents(), c.CheckWhole()), tt.want)
	}
}

func FuzzLoad(f *testing.F) {
	sample, err := os.ReadFile("testdata/fleet.yaml")
	must(f, err)
	for _, seed := range []string{string(sample), agent + "    tools: [*]", "a: !!str", "? [a]\n: &b\n<<: *b", "a: |"} {
		f.Add(seed)
	}
	dir := f.TempDir()
	must(f, os.CopyFS(dir, os.DirFS("testdata")))
	f.Fuzz(func(t *testing.T, text string) {
		t.Chdir(dir)
		if _, err := load(t, text); err != nil {
			if _, ok := errors.AsType[*config.Error](err); !ok || strings.Contains(err.Error(), "\n") {
				t.Errorf("error = %q", err)
			}
		}
	})
}
