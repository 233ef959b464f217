package codex_test

import (
	"fmt"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/codex"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli/clitest"
	"github.com/flowfleet/flowfleet/runtimes/process"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

func message(text string) string {
	return fmt.Sprintf(`{"type":"item.completed","item":{"type":"agent_message","text":%q}}`+"\n", text)
}

func completed(u runtimes.Usage) string {
	return fmt.Sprintf(`{"type":"turn.completed","usage":{"input_tokens":%d,"cached_input_tokens":%d,"output_tokens":%d}}`, u.Prompt(), u.CacheRead, u.Output)
}

func TestSuite(t *testing.T) {
	runtimetest.Run(t, func(t *testing.T, s runtimetest.Script) (runtimes.Runtime, func() string) {
		fake := clitest.Fake{Stdout: message(s.Text + s.Call.Args), Hang: s.Fault == runtimetest.Hang}
		if capture, ok := map[runtimetest.Fault]string{
			runtimetest.Unauthorized: "401", runtimetest.RateLimited: "429", runtimetest.Unavailable: "500", runtimetest.Overflow: "context-length",
		}[s.Fault]; ok {
			fake = clitest.Capture(t, capture, 1)
		} else if s.Fault == "" {
			fake.Stdout += completed(s.Usage)
		}
		rt, record := clitest.Start(t, codex.New, fake)
		return rt, record.All
	})
}

func TestCaptures(t *testing.T) {
	usage := runtimes.Usage{Input: 8, Output: 7, CacheRead: 3, Reasoning: 2}
	result := func(m runtimes.Message, stop runtimes.StopReason, u runtimes.Usage) *runtimes.Result {
		return &runtimes.Result{Message: m, Stop: stop, Model: "m1", ModelSource: runtimes.ModelConfigured, Usage: u}
	}
	hello := clitest.Said("Hello from the mock.")
	call := clitest.Said("", runtimes.ToolCall{ID: "codex-structured-output", Name: "submit", Args: `{"value":42}`})
	clitest.Replay(t, codex.New, []clitest.Case{
		{Capture: "text", Result: result(hello, runtimes.StopEnd, usage)},
		{Capture: "text-catalog-model", Result: result(hello, runtimes.StopEnd, usage)},
		{Capture: "websocket-fallback", Result: result(hello, runtimes.StopEnd, usage)},
		{Capture: "max-tokens", Exit: 1, Result: result(hello, runtimes.StopLength, runtimes.Usage{})},
		{Capture: "structured", Structured: true, Result: result(call, runtimes.StopToolCalls, usage)},
		{Capture: "structured-invalid", Structured: true, Failure: &runtimes.Failure{Code: runtimes.RuntimeFailure, Retryable: true, Usage: usage}},
		{Capture: "401", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.AuthenticationFailed, Message: "codex login"}},
		{Capture: "401-default-retries", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.AuthenticationFailed}},
		{Capture: "429", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.RateLimited, Retryable: true}},
		{Capture: "quota", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.RateLimited, Retryable: true, Cause: runtimes.CauseExhausted, Message: "Codex rate limited: quota exhausted"}},
		{Capture: "500", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.ProviderUnavailable, Retryable: true}},
		{Capture: "refused", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.ProviderUnavailable, Retryable: true}},
		{Capture: "context-length", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.InvalidRequest, Cause: runtimes.CauseOverflow}},
		{Capture: "unknown-config-key", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.RuntimeFailure, Message: "install version 0.177.4"}},
	})
}

func TestOnlyTheLastMessageOfACompletedTurnCounts(t *testing.T) {
	rt, _ := clitest.Start(t, codex.New, clitest.Fake{
		Stdout: message("Let me see.") + `{"type":"error","message":"Reconnecting"}` + "\n" + message("Four.") + completed(runtimes.Usage{}),
	})
	if got, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi.")); err != nil || got.Message.Content.String() != "Four." {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestItIsEndedWhenTheModelCallsATool(t *testing.T) {
	rt, _ := clitest.Start(t, codex.New, clitest.Fake{Hang: true, Stderr: "ERROR codex_core::tools::router: error=unsupported call: exec_command\n"})
	_, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
	_ = runtimetest.WantFailure(t, err, runtimes.RuntimeFailure, true, "called a tool")
}

func TestCommand(t *testing.T) {
	rt, record := clitest.Start(t, codex.New, clitest.Capture(t, "text", 0), clitest.Worker)
	req := clitest.Ask("Use $notes.")
	req.MaxOutputTokens, req.ThinkLevel = 64, "off"
	got, err := runtimes.Invoke(t.Context(), rt, req)
	if err != nil {
		t.Fatal(err)
	}
	clitest.WantIn(t, record.Args(), "--model m1", "--disable shell_tool", "model_catalog_json=", "model_reasoning_effort=none", "request_max_retries=0")
	clitest.WantIn(t, record.Stdin(), `Use \u0024notes.`)
	clitest.WantIn(t, record.Env(), "worker's-CODEX_API_KEY")
	clitest.WantNotIn(t, record.Env()+record.Args(), "OPENAI_", "base_url", "ANTHROPIC", "NATS")
	clitest.WantIn(t, fmt.Sprint(got.Warnings), "max_output_tokens was not sent")
}

func TestProbeAsksForALoginOnlyWithoutAKey(t *testing.T) {
	for key, want := range map[string]string{"": "login status ", "dummy": "--version "} {
		rt, record := clitest.Start(t, codex.New, clitest.Fake{}, func(cfg *process.Config) { cfg.Env["CODEX_API_KEY"] = key })
		if err := rt.Probe(t.Context()); err != nil || record.Args() != want {
			t.Errorf("got %v after %q, want %q", err, record.Args(), want)
		}
	}
}

func TestSchemaMustBeStrict(t *testing.T) {
	object := func(member string) string {
		return `{"type":"object","properties":{"a/b":` + member + `},"required":["a/b"],"additionalProperties":false}`
	}
	for schema, says := range map[string]string{
		`{}`:                                `"#" is empty`,
		`{"type":"object"}`:                 `"#" needs properties`,
		`{"type":"object","properties":{}}`: "needs additionalProperties",
		object(`{}`):                        `"#/properties/a~1b" is empty`,
		object(`true`):                      "is empty",
		object(`{"type":["array","null"]}`): "needs items",
		object(`{"anyOf":[]}`):              "empty list",
		object(`{"type":"array","items":{"oneOf":[{"type":"null"},{"type":"object"}]}}`):      `"#/properties/a~1b/items/oneOf/1" needs properties`,
		`{"type":"string","$defs":{"Age":{}}}`:                                                `"#/$defs/Age" is empty`,
		`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":false}`: `must list "a" as required`,
	} {
		rt, record := clitest.Start(t, codex.New, clitest.Fake{})
		_, err := runtimes.Invoke(t.Context(), rt, clitest.Select(schema))
		_ = runtimetest.WantFailure(t, err, runtimes.InvalidRequest, false, says)
		if record.Args() != "" {
			t.Errorf("the CLI was run for %s", schema)
		}
	}

	strict := object(`{"type":"array","items":` + object(`{"type":["string","null"]}`) + `}`)
	rt, record := clitest.Start(t, codex.New, clitest.Fake{Stdout: message(`{"a/b":[{"a/b":null}]}`) + completed(runtimes.Usage{})})
	if _, err := runtimes.Invoke(t.Context(), rt, clitest.Select(strict)); err != nil {
		t.Error(err)
	}
	clitest.WantIn(t, record.Files(), strict)
}
