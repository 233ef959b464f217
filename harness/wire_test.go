package harness

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
	"github.com/flowfleet/flowfleet/runtimes/openaichat"
)

// A wire carries the real runtime's requests to a script, with no socket, and keeps their bytes.
type wire struct {
	script   func(context.Context, *scripted.Call)
	bodies   []string
	keysRead int
}

func (w *wire) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	w.bodies, req.Body = append(w.bodies, string(body)), io.NopCloser(bytes.NewReader(body))
	response := httptest.NewRecorder()
	scripted.Handler(w.script).ServeHTTP(response, req)
	return response.Result(), err
}

func (w *wire) runtime(t *testing.T, key, extraBody string) runtimes.Runtime {
	t.Helper()
	rt, err := openaichat.New(openaichat.Config{
		BaseURL: "http://provider.test/v1", Client: &http.Client{Transport: w}, ExtraBody: jsontext.Value(extraBody),
		Key: func() (string, error) {
			w.keysRead++
			return key, nil
		},
	})
	check.OK(t, err)
	return rt
}

func sayYes(_ context.Context, call *scripted.Call) { call.Say("Yes") }

func TestADenialComesBeforeTheKeyIsRead(t *testing.T) {
	w := &wire{script: sayYes}
	s := newStage(t, w.runtime(t, "key", ""))
	s.policies, s.run.Agent.ThinkLevel = allowingAll("m"), contract.LevelHigh
	check.Equal(t, "the violation", s.attempt(t.Context()).Error.Violation, "thinking-not-allowed")
	check.Equal(t, "keys read", w.keysRead, 0)
}

func TestBytesThatBreakTheContractAreNeitherSentNorObserved(t *testing.T) {
	for extra, violation := range map[string]string{
		`{"model":"large"}`: "model-not-allowed", `{"max_tokens":101}`: "output-limit-exceeded", `{"think":true}`: "thinking-not-allowed",
	} {
		w := &wire{script: sayYes}
		s := newStage(t, w.runtime(t, "key", extra))
		s.policies = allowingAll("m", "large")
		s.observe = func(context.Context, string, runtimes.Payload) { t.Error("the observer was called") }
		check.Equal(t, "the violation", s.attempt(t.Context()).Error.Violation, violation)
		check.Equal(t, "the story", s.fold(), []string{"started", "provider_request main", "provider_request_end error " + violation})
		check.Equal(t, "requests", w.bodies, nil)
	}
}

func TestAnObserverCannotChangeWhatIsSentAndTheLedgerSaysWhatWas(t *testing.T) {
	w := &wire{script: sayYes}
	s := newStage(t, w.runtime(t, "key", `{"max_tokens":40,"reasoning_effort":"low","top_k":3}`))
	s.policies = allowingAll("m")
	s.policies[0].Thinking = true
	var observed string
	s.observe = func(_ context.Context, _ string, payload runtimes.Payload) {
		observed = string(payload.Body)
		clear(payload.Body)
	}
	s.attempt(t.Context())
	check.Equal(t, "requests", w.bodies, []string{observed})
	check.Contains(t, observed, `"top_k":3`)
	sent := s.state.Ledger()[0]
	check.Equal(t, "the ledger has the limit and the level that were sent", sent.MaxOutputTokens == 40 && sent.ThinkLevel == contract.LevelLow, true)
}

func TestImagesOnTheWire(t *testing.T) {
	w := &wire{script: func(_ context.Context, call *scripted.Call) {
		if len(call.Messages) == 1 {
			call.Use("look", "{}")
		} else {
			call.Say("Yes")
		}
	}}
	s := newStage(t, w.runtime(t, "key", ""))
	s.provider.Models = map[string]runtimes.ModelFacts{"m": {Vision: true}}
	s.run.Request.Input[0].Content = append(runtimes.Text("What is it?"), runtimes.Image("image/jpeg", []byte("photo")))
	check.Equal(t, "the answer", s.attempt(t.Context()).FinalText, "Yes")
	check.Contains(t, w.bodies[1],
		`{"role":"user","content":[{"type":"text","text":"What is it?"},{"type":"image_url","image_url":{"url":"data:image/jpeg;base64,cGhvdG8="}}]}`,
		`{"role":"tool","content":"a chart","tool_call_id":"call_1"},{"role":"user","content":[`, `"data:image/png;base64,Y2hhcnQ="}}]}]}`)
}

func TestAServerThatIgnoresTheLimit(t *testing.T) {
	runaway := strings.Repeat("word ", 10_000)
	for name, c := range map[string]struct {
		script func(*scripted.Call)
		limit  int
		text   string
		status flow.Status
	}{
		"in its answer":    {func(call *scripted.Call) { call.Write(runaway) }, 100, runaway[:264*5], flow.StatusStopped},
		"in its arguments": {func(call *scripted.Call) { call.Use("write", `{"a":"`+runaway+`"}`) }, 100, "", flow.StatusStopped},
		"by a little":      {func(call *scripted.Call) { call.Say("Yes") }, 9, "Yes", flow.StatusCompleted},
	} {
		w := &wire{script: func(_ context.Context, call *scripted.Call) { c.script(call) }}
		s := newStage(t, w.runtime(t, "key", ""))
		s.policies = []contract.Policy{allowing("m", c.limit)}
		outcome := s.attempt(t.Context())
		check.Equal(t, name+": the status", outcome.Status, c.status)
		check.Equal(t, name+": the text", outcome.FinalText, c.text)
		check.Equal(t, name+": the breach is recorded", s.state.Ledger()[0].LimitBreached, true)
		check.Equal(t, name+": tools run", s.effects, nil)
	}
}

func TestARuntimeThatCannotEnforceALimitNeedsItsProvidersConsent(t *testing.T) {
	for consent, want := range map[bool]flow.Code{false: flow.CodeContractViolation, true: ""} {
		s := newStage(t, runtimes.Func(fake.New(fake.Say("Yes")).Stream))
		s.policies, s.provider.AllowUnenforcedLimit = allowingAll("m"), consent
		check.Equal(t, "the error", errorCode(s.attempt(t.Context())), want)
		check.Equal(t, "the ledger says so", s.state.Ledger()[0].UnenforcedLimit, true)
	}
}

func TestUsageThatIsNotReportedIsEstimatedForTheLedgerOnly(t *testing.T) {
	s := newStage(t, fake.New(fake.Say("12345678")))
	s.provider.Models = map[string]runtimes.ModelFacts{"m": {Price: &runtimes.Price{Input: new(0.0), Output: new(1e6)}}}
	s.commitsLeft, s.storeLast = 0, true
	s.attempt(t.Context())
	check.Equal(t, "the outcome's tokens", s.attempt(t.Context()).TotalTokens, 0)
	check.Equal(t, "the ledger", s.ledger(), []string{"main m lost", "main m completed"})
	for i, output := range []int{0, 2} {
		spend := s.state.Ledger()[i].Spend
		check.Equal(t, "the prompt is counted", spend.Usage.Input > 0, true)
		check.Equal(t, "the spend", *spend, flow.Spend{
			Usage: runtimes.Usage{Input: spend.Usage.Input, Output: output}, UsageSource: flow.UsageEstimated,
			Cost: flow.Cost{USD: float64(output), Status: flow.CostComplete},
		})
	}
}
