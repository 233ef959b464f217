package claudecode_test

import (
	"fmt"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/claudecode"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli/clitest"
	"github.com/flowfleet/flowfleet/runtimes/process"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

func delta(field, text string) string {
	return fmt.Sprintf(`{"type":"stream_event","event":{"type":"content_block_delta","delta":{%q:%q}}}`+"\n", field, text)
}

func TestSuite(t *testing.T) {
	runtimetest.Run(t, func(t *testing.T, s runtimetest.Script) (runtimes.Runtime, func() string) {
		fake := clitest.Fake{Stdout: delta("text", s.Text), Hang: s.Fault == runtimetest.Hang}
		capture := map[runtimetest.Fault]string{
			runtimetest.Unauthorized: "401", runtimetest.RateLimited: "429", runtimetest.Unavailable: "500", runtimetest.Overflow: "context-length",
		}[s.Fault]
		switch {
		case capture != "":
			fake = clitest.Capture(t, capture, 1)
		case s.Structured || s.Call.Name != "":
			fake.Stdout = fmt.Sprintf(`{"type":"result","stop_reason":"tool_use","structured_output":%s}`, s.Text+s.Call.Args)
		case s.Fault == "":
			fake.Stdout += fmt.Sprintf(`{"type":"result","stop_reason":"end_turn","result":%q,"usage":`+
				`{"input_tokens":%d,"output_tokens":%d,"cache_read_input_tokens":%d}}`, s.Text, s.Usage.Input, s.Usage.Output, s.Usage.CacheRead)
		}
		rt, record := clitest.Start(t, claudecode.New, fake)
		return rt, record.All
	})
}

func TestCaptures(t *testing.T) {
	usage, cost := runtimes.Usage{Input: 11, Output: 7, CacheRead: 3, CacheCreation: 2}, new(0.0000973)
	hello := clitest.Said("Hello from the mock.")
	clitest.Replay(t, claudecode.New, []clitest.Case{
		{Capture: "stream-text", Result: &runtimes.Result{
			Message: hello, Stop: runtimes.StopEnd, Model: "claude-sonnet-5-6-served", ModelSource: runtimes.ModelReported, Usage: usage, CostUSD: cost,
		}},
		{Capture: "text", Result: &runtimes.Result{
			Message: hello, Stop: runtimes.StopEnd, Model: "m1", ModelSource: runtimes.ModelConfigured, Usage: usage, CostUSD: cost,
		}},
		{Capture: "structured", Structured: true, Result: &runtimes.Result{
			Message: clitest.Said("", runtimes.ToolCall{ID: "claude-code-structured-output", Name: "submit", Args: `{"value":42}`}),
			Stop:    runtimes.StopToolCalls, Model: "m1", ModelSource: runtimes.ModelConfigured, Usage: usage, CostUSD: cost,
		}},
		{Capture: "structured-ignored", Structured: true, Failure: &runtimes.Failure{
			Code: runtimes.RuntimeFailure, Retryable: true, Message: "no value that fits", Usage: usage.Plus(usage),
		}},
		{Capture: "structured-invalid", Exit: 1, Structured: true, Failure: &runtimes.Failure{Code: runtimes.RuntimeFailure, Retryable: true, Message: "no value that fits"}},
		{Capture: "max-tokens", Exit: 1, Result: &runtimes.Result{
			Message: clitest.Said(""), Stop: runtimes.StopLength, Model: "m1", ModelSource: runtimes.ModelConfigured,
			Usage: runtimes.Usage{Input: 44, Output: 28, CacheRead: 12, CacheCreation: 8}, CostUSD: new(0.0003892),
		}},
		{Capture: "slash-prompt", Failure: &runtimes.Failure{Code: runtimes.RuntimeFailure, Message: "without a whole reply"}},
		{Capture: "401", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.AuthenticationFailed, Message: "claude auth login"}},
		{Capture: "429", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.RateLimited, Retryable: true, Message: "Claude Code rate limited: rate limit reached"}},
		{Capture: "credit", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.RateLimited, Retryable: true, Cause: runtimes.CauseExhausted, Message: "usage credits exhausted"}},
		{Capture: "500", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.ProviderUnavailable, Retryable: true, Message: "HTTP 500"}},
		{Capture: "refused", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.ProviderUnavailable, Retryable: true}},
		{Capture: "context-length", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.InvalidRequest, Cause: runtimes.CauseOverflow}},
		{Capture: "stream-429-retrying", Exit: 143, Failure: &runtimes.Failure{Code: runtimes.RuntimeFailure, Message: "code 143"}},
	})
}

func TestItIsEndedAtTheLimitBeforeItAsksForMore(t *testing.T) {
	rt, _ := clitest.Start(t, claudecode.New, clitest.Fake{Hang: true, Stdout: delta("thinking", "Hm.") + delta("text", "Once") +
		`{"type":"stream_event","event":{"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":5}}}` + "\n"})
	got, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
	if err != nil || got.Stop != runtimes.StopLength || got.Message.Content.String() != "Once" || got.Message.Reasoning != "Hm." || got.Usage.Output != 5 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAResultThatIsNoErrorIsStillJudged(t *testing.T) {
	invoke := func(subtype, reason string) (*runtimes.Result, error) {
		rt, _ := clitest.Start(t, claudecode.New, clitest.Fake{
			Stdout: fmt.Sprintf(`{"type":"result","is_error":false,"subtype":%q,"stop_reason":%q,"result":"Half"}`, subtype, reason),
		})
		return runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
	}
	for reason, want := range map[string]runtimes.StopReason{"max_tokens": runtimes.StopLength, "refusal": runtimes.StopRefusal} {
		if got, err := invoke("success", reason); err != nil || got.Stop != want || got.Message.Content.String() != "Half" {
			t.Errorf("%s: got %+v, %v", reason, got, err)
		}
	}
	_, err := invoke("success", "pause_turn")
	clitest.WantFailure(t, err, runtimes.Failure{Code: runtimes.RuntimeFailure, Message: "does not show it to be whole"})
	_, err = invoke("success", "tool_use")
	clitest.WantFailure(t, err, runtimes.Failure{Code: runtimes.RuntimeFailure, Retryable: true, Message: "called a tool"})
	_, err = invoke("error_during_execution", "end_turn")
	clitest.WantFailure(t, err, runtimes.Failure{Code: runtimes.RuntimeFailure, Message: "reported an error"})
}

func TestAnErrorInTheMiddleOfAStream(t *testing.T) {
	for kind, want := range map[string]runtimes.FailureCode{
		"api_error": runtimes.ProviderUnavailable, "overloaded_error": runtimes.ProviderUnavailable, "rate_limit_error": runtimes.RateLimited,
	} {
		rt, _ := clitest.Start(t, claudecode.New, clitest.Fake{Exit: 1, Stdout: delta("text", "Half") +
			fmt.Sprintf(`{"type":"result","is_error":true,"api_error_status":null,"api_error_type":%q,"result":"API Error: Oops"}`, kind)})
		_, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
		clitest.WantFailure(t, err, runtimes.Failure{Code: want, Retryable: true})
	}
}

func TestCommand(t *testing.T) {
	rt, record := clitest.Start(t, claudecode.New, clitest.Capture(t, "structured", 0), clitest.Worker, func(cfg *process.Config) {
		cfg.Env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "0"
	})
	req := clitest.Select(clitest.Schema)
	req.MaxOutputTokens, req.ThinkLevel = 64, "ultra"
	got, err := runtimes.Invoke(t.Context(), rt, req)
	if err != nil {
		t.Fatal(err)
	}
	clitest.WantIn(t, record.Args(), "--tools  --", "--safe-mode", "--model m1", "--effort max", "--json-schema "+clitest.Schema)
	clitest.WantIn(t, record.Env(), "CLAUDE_CODE_DISABLE_ATTACHMENTS=1", "CLAUDE_CODE_MAX_RETRIES=0", "CLAUDE_CODE_MAX_OUTPUT_TOKENS=64", "worker's-ANTHROPIC_API_KEY")
	clitest.WantNotIn(t, record.Env(), "OPENAI", "NATS")
	clitest.WantIn(t, fmt.Sprint(got.Warnings), "ultra was sent as max")
}

func TestSchemas(t *testing.T) {
	rt, record := clitest.Start(t, claudecode.New, clitest.Capture(t, "structured", 0))
	if _, err := runtimes.Invoke(t.Context(), rt, clitest.Select(`{"$schema":"https://json-schema.org/draft/2020-12/schema",`+clitest.Schema[1:])); err != nil {
		t.Error(err)
	}
	clitest.WantIn(t, record.Args(), "--json-schema "+clitest.Schema)

	_, err := runtimes.Invoke(t.Context(), rt, clitest.Select(`{"type":"array"}`))
	clitest.WantFailure(t, err, runtimes.Failure{Code: runtimes.InvalidRequest, Message: "type object"})

	rt, _ = clitest.Start(t, claudecode.New, clitest.Fake{Exit: 1, Stderr: `Error: --json-schema is not a valid JSON Schema: strict mode: unknown keyword: "x"`})
	_, err = runtimes.Invoke(t.Context(), rt, clitest.Select(`{"type":"object","x":1}`))
	clitest.WantFailure(t, err, runtimes.Failure{Code: runtimes.InvalidRequest, Message: "draft 7"})
}

func TestItCannotBePrompted(t *testing.T) {
	if _, err := claudecode.New(process.Config{StructuredOutput: process.Prompted}); err == nil {
		t.Error("a setting that would do nothing was accepted")
	}
}

func TestProbe(t *testing.T) {
	for script, want := range map[string]runtimes.FailureCode{
		"exit 0": "", "exit 1": runtimes.ProviderUnavailable, `[ "$*" != "auth status" ]`: runtimes.AuthenticationFailed,
	} {
		rt, err := claudecode.New(process.Config{Command: []string{"/bin/sh", "-c", script, "fake"}})
		if err != nil {
			t.Fatal(err)
		}
		if err := rt.Probe(t.Context()); want != "" {
			_ = runtimetest.WantFailure(t, err, want, false, "Claude Code")
		} else if err != nil {
			t.Error(err)
		}
	}
}
