package bridge_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/bridge"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli/clitest"
	"github.com/flowfleet/flowfleet/runtimes/process"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

func TestSuite(t *testing.T) {
	runtimetest.Run(t, func(t *testing.T, s runtimetest.Script) (runtimes.Runtime, func() string) {
		result := runtimes.Result{Message: clitest.Said(s.Text), Stop: runtimes.StopEnd, Usage: s.Usage}
		if s.Call.Name != "" {
			result.Message.ToolCalls = []runtimes.ToolCall{s.Call}
		}
		whole, err := json.Marshal(result)
		if err != nil {
			t.Fatal(err)
		}
		rt, record := clitest.Start(t, bridge.New, clitest.Fake{
			Hang: s.Fault == runtimetest.Hang,
			Stdout: fmt.Sprintf(`{"delta":{"text":%.2q}}`+"\n", s.Text) + map[runtimetest.Fault]string{
				"":                       fmt.Sprintf(`{"result":%s}`, whole),
				runtimetest.Unauthorized: `{"failure":{"code":"authentication_failed"}}`,
				runtimetest.RateLimited:  `{"failure":{"code":"rate_limited","retryable":true}}`,
				runtimetest.Unavailable:  `{"failure":{"code":"provider_unavailable","retryable":true}}`,
				runtimetest.Overflow:     `{"failure":{"code":"invalid_request","cause":"context_overflow"}}`,
			}[s.Fault],
		})
		return rt, record.All
	})
}

func TestResult(t *testing.T) {
	rt, _ := clitest.Start(t, bridge.New, clitest.Fake{Stdout: `{"delta":{"kind":"reasoning","text":"Hm."}}
		{"progress":"a later kind of line"}
		{"result":{"message":{"content":"Once","reasoning":"Hm.","tool_calls":[{"id":"c","name":"half"}]},"stop":"length",` +
		`"model":"served","usage":{"input":-1,"output":9},"cost_usd":0.5,"warnings":["no seed"]}}`})
	req := clitest.Ask("Hi.")
	req.MaxOutputTokens = 8
	var deltas []runtimes.Delta
	got, err := rt.Stream(t.Context(), req, func(d runtimes.Delta) { deltas = append(deltas, d) })
	if err != nil {
		t.Fatal(err)
	}
	want := &runtimes.Result{
		Message: runtimes.Message{Role: runtimes.RoleAssistant, Content: runtimes.Text("Once"), Reasoning: "Hm."},
		Stop:    runtimes.StopLength, Model: "served", ModelSource: runtimes.ModelReported, Usage: runtimes.Usage{Output: 9},
		CostUSD: new(0.5), Warnings: []string{"no seed", "OUTPUT_TOKEN_LIMIT_NOT_ENFORCED: requested 8, observed 9"}, Latency: got.Latency,
	}
	if diff := cmp.Diff(want, got) + cmp.Diff([]runtimes.Delta{{Kind: runtimes.DeltaReasoning, Text: "Hm."}, {Text: "Once"}}, deltas); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestBrokenPrograms(t *testing.T) {
	calls := func(list string) string {
		return `{"result":{"stop":"tool_calls","message":{"tool_calls":[` + list + `]}}}`
	}
	good := calls(`{"id":"c","name":"submit","args":"{\"value\":1}"}`)
	for _, test := range []struct {
		fake      clitest.Fake
		says      string
		retryable bool
	}{
		{clitest.Fake{Stdout: "xyzzy\n", Hang: true}, "belongs on stderr", false},
		{clitest.Fake{Stderr: "xyzzy", Exit: 2}, "code 2", false},
		{clitest.Fake{Stdout: good, Exit: 2}, "code 2", false},
		{clitest.Fake{Stdout: good + "\n" + good}, "after its result", false},
		{clitest.Fake{Stdout: `{"delta":{"kind":"xyzzy"}}`}, "kind", false},
		{clitest.Fake{Stdout: `{"result":{"stop":"xyzzy"}}`}, "stop", false},
		{clitest.Fake{Stdout: `{"delta":{"text":"xyzzy"}}` + "\n" + good}, "its deltas", false},
		{clitest.Fake{Stdout: calls("")}, "gave none", false},
		{clitest.Fake{Stdout: calls(`{"name":"submit"}`)}, "id of its own", false},
		{clitest.Fake{Stdout: calls(`{"id":"c","name":"submit","args":"{\"value\":\"xyzzy\"}"}`)}, "fits the schema", true},
		{clitest.Fake{Stdout: calls(`{"id":"c","name":"xyzzy","args":"{\"value\":1}"}`)}, "fits the schema", true},
		{clitest.Fake{Stdout: `{"result":{"stop":"end","message":{"content":"xyzzy"}}}`}, "fits the schema", true},
		{clitest.Fake{Stdout: `{"failure":{"code":"aborted","message":"gave up"}}`}, "sh: gave up", false},
	} {
		rt, _ := clitest.Start(t, bridge.New, test.fake)
		_, err := runtimes.Invoke(t.Context(), rt, clitest.Select(clitest.Schema))
		clitest.WantNotIn(t, runtimetest.WantFailure(t, err, runtimes.RuntimeFailure, test.retryable, test.says).Message, "xyzzy")
	}
}

func TestFailureIsOneLineWithoutTheKey(t *testing.T) {
	rt, record := clitest.Start(t, bridge.New, clitest.Fake{
		Stdout: `{"failure":{"code":"rate_limited","retryable":true,"retry_after_ms":1500,"message":"key\n\u001bsk-123 is busy ` + strings.Repeat("é", 999) + `"}}`,
	}, clitest.Worker, func(cfg *process.Config) { cfg.Env["API_KEY"] = "sk-123" })
	_, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
	clitest.WantFailure(t, err, runtimes.Failure{
		Code: runtimes.RateLimited, Retryable: true, RetryAfter: 1500 * time.Millisecond, Message: "sh: key [redacted] is busy",
	})
	clitest.WantNotIn(t, record.Env(), "OPENAI", "ANTHROPIC", "NATS")
}

func TestOpaqueDataGoesBackOnlyToItsWriter(t *testing.T) {
	rt, record := clitest.Start(t, bridge.New, clitest.Fake{Stdout: `{"result":{"stop":"end","message":{"content":"Hi.","opaque":"our-signature"}}}`})
	req := clitest.Ask("Hi.")
	first, err := runtimes.Invoke(t.Context(), rt, req)
	if err != nil {
		t.Fatal(err)
	}
	foreign := clitest.Said("", runtimes.ToolCall{ID: "c", Name: "n", Opaque: "foreign"})
	foreign.Opaque, foreign.Origin = "foreign", "foreign"
	req.Messages = append(req.Messages, first.Message, foreign)
	if _, err := runtimes.Invoke(t.Context(), rt, req); err != nil {
		t.Fatal(err)
	}
	clitest.WantIn(t, record.Stdin(), "our-signature")
	clitest.WantNotIn(t, record.Stdin(), "foreign")
	if foreign.ToolCalls[0].Opaque == "" {
		t.Error("the request was changed")
	}
}

func TestCommandIsNeededAndProbed(t *testing.T) {
	if _, err := bridge.New(process.Config{}); err == nil {
		t.Error("no command was accepted")
	}
	rt, record := clitest.Start(t, bridge.New, clitest.Fake{})
	if err := rt.Probe(t.Context()); err != nil || record.Env() != "" {
		t.Errorf("got %v, or the program was run", err)
	}
	rt, _ = clitest.Start(t, bridge.New, clitest.Fake{}, func(cfg *process.Config) { cfg.Command = []string{"/no/such/program"} })
	_ = runtimetest.WantFailure(t, rt.Probe(t.Context()), runtimes.ProviderUnavailable, false, "cannot find")
}
