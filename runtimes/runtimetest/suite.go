package runtimetest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/conformance"
)

// The schema is strict, as the most demanding provider wants it.
const (
	schema = `{"type":"object","properties":{"value":{"type":"integer","description":"The number asked for."}},` +
		`"required":["value"],"additionalProperties":false}`
	fits   = `{"value":42}`
	misfit = `{"value":"many"}`
)

// Run tests a runtime against what it declares of itself. What it does not declare, it must refuse.
func Run(t *testing.T, backend Backend) {
	t.Run("conformance", backend.conformance)
	t.Run("text", backend.text)
	t.Run("parity", backend.parity)
	t.Run("free tool choice", backend.freeChoice)
	t.Run("undeclared tool", backend.undeclaredTool)
	t.Run("output schema", backend.outputSchema)
	t.Run("failures", backend.failures)
	t.Run("half an answer", backend.halfAnAnswer)
	t.Run("cancel", backend.cancel)
}

func request() *runtimes.Request {
	return &runtimes.Request{Model: Model, MaxOutputTokens: 100, Messages: []runtimes.Message{
		{Role: runtimes.RoleSystem, Content: runtimes.Text("Be exact.")},
		{Role: runtimes.RoleUser, Content: runtimes.Text("What is six times seven?")},
	}}
}

func withTool(choice runtimes.ToolChoice) *runtimes.Request {
	req := request()
	req.Tools = []runtimes.Tool{{Name: "submit", Description: "Hand in the result.", InputSchema: jsontext.Value(schema)}}
	req.ToolChoice = choice
	return req
}

func wantReceived(t *testing.T, received string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(received, text) {
			t.Errorf("the provider did not get %q in %s", text, received)
		}
	}
}

func (b Backend) conformance(t *testing.T) {
	rt, _ := b(t, Script{Text: "ok"})
	if err := conformance.Check(t.Context(), rt, Model).Err(); err != nil {
		t.Error(err)
	}
}

func (b Backend) text(t *testing.T) {
	script := Script{Text: "Forty-two, or “四十二”.\n", Usage: runtimes.Usage{Input: 8, Output: 4, CacheRead: 120}}
	rt, received := b(t, script)
	var streamed strings.Builder
	result, err := rt.Stream(t.Context(), request(), func(d runtimes.Delta) { streamed.WriteString(d.Text) })
	if err != nil {
		t.Fatal(err)
	}
	m := result.Message
	if m.Role != runtimes.RoleAssistant || m.Content.String() != script.Text || len(m.ToolCalls) > 0 || result.Stop != runtimes.StopEnd {
		t.Errorf("got %+v, want an ordinary end after %q", result, script.Text)
	}
	if streamed.String() != script.Text {
		t.Errorf("the deltas add up to %q", &streamed)
	}
	if rt.Capabilities().Usage && result.Usage != script.Usage {
		t.Errorf("the usage is %+v, want %+v", result.Usage, script.Usage)
	}
	wantReceived(t, received(), "Be exact.", "What is six times seven?")
}

// parity is what makes a workload portable: the same messages, schema and chosen tool give the
// same tool name and input through every runtime.
func (b Backend) parity(t *testing.T) {
	b.wantCall(t, runtimes.ToolChoice{Mode: runtimes.ChooseTool, Name: "submit"})
}

func (b Backend) freeChoice(t *testing.T) {
	b.wantCall(t, runtimes.ToolChoice{Mode: runtimes.ChooseAuto})
}

func (b Backend) wantCall(t *testing.T, choice runtimes.ToolChoice) {
	rt, received := b(t, Script{Call: runtimes.ToolCall{ID: "c1", Name: "submit", Args: fits}})
	result, err := runtimes.Invoke(t.Context(), rt, withTool(choice))
	if can := rt.Capabilities(); can.StructuredTools == runtimes.Unavailable || !choice.Forced() && !can.FreeToolChoice {
		WantFailure(t, err, runtimes.InvalidRequest, false, "")
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	calls := result.Message.ToolCalls
	if result.Stop != runtimes.StopToolCalls || len(calls) != 1 || calls[0].ID == "" || calls[0].Name != "submit" || canonical(calls[0].Args) != fits {
		t.Errorf("got %+v, want a call of submit with %s", result, fits)
	}
	wantReceived(t, received(), "What is six times seven?", "Hand in the result.", "The number asked for.")
}

func canonical(text string) string {
	value := jsontext.Value(text)
	if err := value.Canonicalize(); err != nil {
		return err.Error()
	}
	return string(value)
}

func (b Backend) undeclaredTool(t *testing.T) {
	rt, _ := b(t, Script{Text: "unused"})
	_, err := runtimes.Invoke(t.Context(), rt, withTool(runtimes.ToolChoice{Mode: runtimes.ChooseTool, Name: "other"}))
	WantFailure(t, err, runtimes.InvalidRequest, false, "")
}

func (b Backend) outputSchema(t *testing.T) {
	req := request()
	req.OutputSchema = jsontext.Value(schema)
	rt, received := b(t, Script{Text: fits, Structured: true})
	result, err := runtimes.Invoke(t.Context(), rt, req)
	if rt.Capabilities().StructuredTools == runtimes.Unavailable {
		WantFailure(t, err, runtimes.InvalidRequest, false, "")
		return
	}
	if err != nil || result.Stop != runtimes.StopEnd || canonical(result.Message.Content.String()) != fits {
		t.Fatalf("got %+v, %v, want %s", result, err, fits)
	}
	wantReceived(t, received(), "The number asked for.")

	rt, _ = b(t, Script{Text: misfit, Structured: true})
	_, err = runtimes.Invoke(t.Context(), rt, req)
	if f, ok := errors.AsType[*runtimes.Failure](err); !ok || f.Code != runtimes.RuntimeFailure {
		t.Errorf("for %s: got %#v, want a runtime failure", misfit, err)
	}
}

func (b Backend) failures(t *testing.T) {
	for fault, want := range map[Fault]runtimes.Failure{
		Unauthorized: {Code: runtimes.AuthenticationFailed},
		RateLimited:  {Code: runtimes.RateLimited, Retryable: true},
		Unavailable:  {Code: runtimes.ProviderUnavailable, Retryable: true},
		Overflow:     {Code: runtimes.InvalidRequest, Cause: runtimes.CauseOverflow},
	} {
		t.Run(string(fault), func(t *testing.T) {
			rt, _ := b(t, Script{Fault: fault})
			_, err := runtimes.Invoke(t.Context(), rt, request())
			if got := WantFailure(t, err, want.Code, want.Retryable, ""); got.Cause != want.Cause {
				t.Errorf("the cause is %q, want %q", got.Cause, want.Cause)
			}
		})
	}
}

func (b Backend) halfAnAnswer(t *testing.T) {
	rt, _ := b(t, Script{Text: "Forty", Fault: CutShort})
	result, err := runtimes.Invoke(t.Context(), rt, request())
	if _, typed := errors.AsType[*runtimes.Failure](err); !typed || result != nil {
		t.Errorf("got %+v, %v, want a typed failure", result, err)
	}
}

// cancel holds whether the call has begun by the time that it is cancelled or not.
func (b Backend) cancel(t *testing.T) {
	rt, _ := b(t, Script{Fault: Hang})
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	for range 2 { // the second time, beforehand
		_, err := runtimes.Invoke(ctx, rt, request())
		WantFailure(t, err, runtimes.Aborted, false, "")
	}
}
