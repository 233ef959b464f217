package clitest

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/process"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

// Schema is the one that the captures were made with.
const Schema = `{"type":"object","properties":{"value":{"type":"integer"}},"required":["value"],"additionalProperties":false}`

// Ask returns a request for text.
func Ask(text string) *runtimes.Request {
	return &runtimes.Request{Model: runtimetest.Model, Messages: []runtimes.Message{{Role: runtimes.RoleUser, Content: runtimes.Text(text)}}}
}

// Select returns a request for a call of the tool submit.
func Select(schema string) *runtimes.Request {
	req := Ask("Submit.")
	req.Tools = []runtimes.Tool{{Name: "submit", InputSchema: jsontext.Value(schema)}}
	req.ToolChoice = runtimes.ToolChoice{Mode: runtimes.ChooseTool, Name: "submit"}
	return req
}

// Said returns an assistant's message.
func Said(text string, calls ...runtimes.ToolCall) runtimes.Message {
	return runtimes.Message{Role: runtimes.RoleAssistant, Content: runtimes.Text(text), ToolCalls: calls}
}

// A Case is what must come of a capture.
type Case struct {
	Capture string
	Exit    int
	// Structured means that the request selects a tool with [Schema].
	Structured bool
	// Either is set. The failure's message need only be a part of the real one.
	Result  *runtimes.Result
	Failure *runtimes.Failure
}

// Replay runs each case.
func Replay[R runtimes.Runtime](t *testing.T, build func(process.Config) (R, error), cases []Case) {
	for _, c := range cases {
		t.Run(c.Capture, func(t *testing.T) {
			rt, _ := Start(t, build, Capture(t, c.Capture, c.Exit))
			req := Ask("Hi.")
			if c.Structured {
				req = Select(Schema)
			}
			got, err := runtimes.Invoke(t.Context(), rt, req)
			if c.Failure != nil {
				WantFailure(t, err, *c.Failure)
			} else if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.Result, got, cmpopts.IgnoreFields(runtimes.Result{}, "Latency"), cmpopts.EquateApprox(1e-9, 0)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

// WantFailure stops the test unless err is want, but for a message that may say more.
func WantFailure(t *testing.T, err error, want runtimes.Failure) {
	t.Helper()
	got := runtimetest.WantFailure(t, err, want.Code, want.Retryable, want.Message)
	if want.Message = got.Message; got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

// WantIn fails the test for each of the parts that text lacks.
func WantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// WantNotIn fails the test for each of the parts that text has.
func WantNotIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("found %q in:\n%s", part, text)
		}
	}
}

// Worker gives a configuration an environment in which every variable is set.
func Worker(cfg *process.Config) {
	cfg.Getenv = func(name string) string { return "worker's-" + name }
}
