package config_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/harness/tools"
)

func TestMCPServers(t *testing.T) {
	t.Chdir(t.TempDir())
	file, err := load(t, `
tools:
  git_hub_move: {claim: paths, paths: [from, to], approval: true, idempotent: false}
  git_log: {claim: shared, reuse: true}
  lookup: {service: true}
mcp:
  git: {command: [git-server], env: {HOST: "${LLM_HOST}"}}
  git_hub: {url: "https://${LLM_HOST}/mcp", trust_annotations: true}
agents:
  main: {model: "ollama:m", tools: [git_*, lookup], deny_tools: [git_push]}
`)
	must(t, err)
	must(t, file.CheckWhole())
	servers, err := file.MCPServers()
	must(t, err)
	git, hub := servers[0], servers[1]
	equal(t, []string{"llm.test", "git_push", "https://llm.test/mcp"}, []string{git.Env["HOST"], strings.Join(git.Expect, " "), hub.URL})

	log, move := tools.Tool{Claim: tools.Shared, Unverified: true}, tools.Tool{Idempotent: true}
	git.Adjust["git_log"](&log)
	hub.Adjust["git_hub_move"](&move)
	if !log.Repeatable() || !log.Reuse || move.Repeatable() || !move.Approval || len(git.Adjust) != 1 {
		t.Errorf("the tools became %+v and %+v", log, move)
	}
	for args, want := range map[string][]string{
		`{"from":["a","b"],"to":"c"}`: {"a", "b", "c"}, `{"from":"a"}`: nil, `{"from":"a","to":1}`: nil, `{"from":"a","to":null}`: nil,
	} {
		equal(t, want, move.Paths(jsontext.Value(args)))
	}
}

func TestMistakesInMCPServers(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"mcp: {a: {}}": "mcp.a: must have either a command or a url",
		"mcp: {a: {command: [x], url: 'http://x'}}":                  "either a command or a url",
		"mcp: {a: {url: 'x:80'}}":                                    "mcp.a.url: must be an http or https URL",
		"mcp: {a: {url: '${BLANK}'}}":                                "mcp.a.url: must be an http or https URL",
		"mcp: {a: {url: 'http://x', env: {A: b}}}":                   "mcp.a.env: only a server with a command",
		"mcp: {a: {command: [x], env: {A: '${UNSET}'}}}":             "UNSET is not set",
		"{mcp: {a: {command: [x]}}, tools: {b_x: {approval: true}}}": "tools.b_x: has no command",
		"tools: {a: {command: [x], paths: [p]}}":                     "tools.a.paths: only a tool with claim: paths",
		"tools: {a: {service: true, approval: true}}":                "must stand alone",
	} {
		file, err := load(t, text)
		if err == nil {
			_, err = file.Sources()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}
