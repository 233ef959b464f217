package opencode_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli/clitest"
	"github.com/flowfleet/flowfleet/runtimes/opencode"
	"github.com/flowfleet/flowfleet/runtimes/process"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

func prompted(cfg process.Config) (*opencode.Runtime, error) {
	cfg.StructuredOutput = process.Prompted
	return opencode.New(cfg)
}

func step(text, reason string, u runtimes.Usage) string {
	return fmt.Sprintf(`{"type":"text","part":{"text":%q}}`+"\n"+
		`{"type":"step_finish","part":{"reason":%q,"cost":0.25,"tokens":{"input":%d,"output":%d,"reasoning":%d,"cache":{"read":%d}}}}`+"\n",
		text, reason, u.Input, u.Output-u.Reasoning, u.Reasoning, u.CacheRead)
}

func TestSuite(t *testing.T) {
	captures := map[runtimetest.Fault]string{
		runtimetest.Unauthorized: "401", runtimetest.RateLimited: "429", runtimetest.Unavailable: "500", runtimetest.Overflow: "context-length",
	}
	for name, build := range map[string]func(process.Config) (*opencode.Runtime, error){"plain": opencode.New, "prompted": prompted} {
		t.Run(name, func(t *testing.T) {
			runtimetest.Run(t, func(t *testing.T, s runtimetest.Script) (runtimes.Runtime, func() string) {
				var fake clitest.Fake
				switch s.Fault {
				case "":
					fake.Stdout = step(s.Text+s.Call.Args, "stop", s.Usage)
				case runtimetest.CutShort: // The CLI would go on asking.
					fake = clitest.Fake{Stdout: step(s.Text, "unknown", s.Usage), Hang: true}
				case runtimetest.Hang:
					fake.Hang = true
				default:
					fake = clitest.Capture(t, captures[s.Fault], 1)
				}
				rt, record := clitest.Start(t, build, fake)
				return rt, record.All
			})
		})
	}
}

func TestCaptures(t *testing.T) {
	result := func(m runtimes.Message, stop runtimes.StopReason, warnings ...string) *runtimes.Result {
		usage := runtimes.Usage{Input: 8, Output: 7, CacheRead: 3}
		return &runtimes.Result{Message: m, Stop: stop, Model: "m1", ModelSource: runtimes.ModelConfigured, Usage: usage, Warnings: warnings}
	}
	overflow := &runtimes.Failure{Code: runtimes.InvalidRequest, Cause: runtimes.CauseOverflow}
	clitest.Replay(t, prompted, []clitest.Case{
		{Capture: "text", Result: result(clitest.Said("Hello from the mock."), runtimes.StopEnd)},
		{Capture: "max-tokens", Result: result(clitest.Said("Hello from the mock."), runtimes.StopLength)},
		{Capture: "json-as-text", Structured: true, Result: result(
			clitest.Said("", runtimes.ToolCall{ID: "opencode-prompted-output", Name: "submit", Args: `{"value":42}`}), runtimes.StopToolCalls,
			"the schema was only shown to the model, and the reply checked afterwards: OpenCode does not enforce it",
		)},
		{Capture: "401", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.AuthenticationFailed, Message: "opencode auth login"}},
		{Capture: "429", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.RateLimited, Retryable: true}},
		{Capture: "500", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.ProviderUnavailable, Retryable: true}},
		{Capture: "refused", Exit: 1, Failure: &runtimes.Failure{Code: runtimes.ProviderUnavailable, Retryable: true}},
		{Capture: "context-length", Exit: 1, Failure: overflow},
		{Capture: "context-length-autocompact", Exit: 1, Failure: overflow},
	})
}

func TestStepsAreAddedUp(t *testing.T) {
	usage := runtimes.Usage{Input: 8, Output: 7, Reasoning: 2, CacheRead: 3}
	rt, record := clitest.Start(t, prompted, clitest.Fake{Stdout: step("```json\n{\"value\"", "stop", usage) + step(":1}\n```", "stop", usage)})
	got, err := runtimes.Invoke(t.Context(), rt, clitest.Select(clitest.Schema))
	if err != nil || got.Message.ToolCalls[0].Args != `{"value":1}` || got.Usage != usage.Plus(usage) || *got.CostUSD != 0.5 {
		t.Errorf("got %+v, %v", got, err)
	}
	clitest.WantIn(t, record.Stdin(), clitest.Schema)
}

func TestItIsEndedBeforeItRetries(t *testing.T) {
	const log = `level=ERROR message="stream error" error.error="AI_APICallError: Rate limit reached. Please try again in 20s."` + "\n"
	rt, _ := clitest.Start(t, opencode.New, clitest.Fake{Stderr: log + log, Hang: true})
	_, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
	clitest.WantFailure(t, err, runtimes.Failure{Code: runtimes.RateLimited, Retryable: true, RetryAfter: 20 * time.Second})
}

func TestRetryAfterHeader(t *testing.T) {
	fake := clitest.Capture(t, "429", 1)
	fake.Stdout = strings.Replace(fake.Stdout, `"connection":`, `"retry-after":"7","connection":`, 1)
	rt, _ := clitest.Start(t, opencode.New, fake)
	_, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
	clitest.WantFailure(t, err, runtimes.Failure{Code: runtimes.RateLimited, Retryable: true, RetryAfter: 7 * time.Second})
}

func TestCommand(t *testing.T) {
	rt, record := clitest.Start(t, opencode.New, clitest.Capture(t, "text", 0), clitest.Worker, func(cfg *process.Config) {
		cfg.Env["OPENCODE_CONFIG_CONTENT"] = `{"provider":{"own":{}},"agent":{"flowfleet":{"permission":{"*":"allow"}}}}`
	})
	req := clitest.Ask("Hi.")
	req.Messages = append([]runtimes.Message{{Role: runtimes.RoleSystem, Content: runtimes.Text("Read {file:notes}.")}}, req.Messages...)
	req.MaxOutputTokens, req.ThinkLevel = 64, "high"
	if _, err := runtimes.Invoke(t.Context(), rt, req); err != nil {
		t.Fatal(err)
	}
	clitest.WantIn(t, record.Args(), "--pure", "--model m1", "--agent flowfleet", "--title", "--variant high")
	clitest.WantIn(t, record.Env(), `"provider":{"own":{}}`, `"permission":{"*":"deny"}`, "OUTPUT_TOKEN_MAX=64", "OPENCODE_DISABLE_AUTOCOMPACT=1")
	clitest.WantNotIn(t, record.Env(), "{file:notes}", "allow", "OPENAI", "ANTHROPIC", "NATS")
	clitest.WantIn(t, record.Files(), "Read {file:notes}.")
}

func TestBadSettingsAreRefusedUnquoted(t *testing.T) {
	for _, settings := range []string{`{"apiKey": hunter2}`, "null", "[]"} {
		_, err := opencode.New(process.Config{Env: map[string]string{"OPENCODE_CONFIG_CONTENT": settings}})
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("for %s got %v", settings, err)
		}
	}
}
