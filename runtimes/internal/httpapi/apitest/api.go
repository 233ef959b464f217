// Package apitest holds the tests that the HTTP runtimes share.
package apitest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/endpoint"
)

// An API makes runtimes of one kind.
type API func(endpoint.Config) (runtimes.Runtime, error)

// Of adapts a constructor.
func Of[R runtimes.Runtime](newRuntime func(endpoint.Config) (R, error)) API {
	return func(cfg endpoint.Config) (runtimes.Runtime, error) { return newRuntime(cfg) }
}

// Hello returns a small request.
func Hello() *runtimes.Request {
	return &runtimes.Request{Model: "m1", Messages: []runtimes.Message{User("hello")}, MaxOutputTokens: 100}
}

// User returns a message from the user.
func User(text string) runtimes.Message {
	return runtimes.Message{Role: runtimes.RoleUser, Content: runtimes.Text(text)}
}

// Event returns a server-sent event.
func Event(data string) string { return "data: " + data + "\n\n" }

// Quote returns text as a JSON string.
func Quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // it mends what it complains of
	return string(quoted)
}

// A memory is a server that answers with a body, and needs no socket.
type memory struct{ body io.Reader }

func (m memory) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(m.body)}, nil
}

// Call sends a request that is answered with body. It also checks what holds for every outcome,
// whatever the server sent.
func (a API) Call(t *testing.T, req *runtimes.Request, body io.Reader) (*runtimes.Result, error) {
	t.Helper()
	rt, err := a(endpoint.Config{BaseURL: "http://provider.test/v1", Client: &http.Client{Transport: memory{body}}})
	if err != nil {
		t.Fatal(err)
	}
	var streamed [3]strings.Builder
	result, err := rt.Stream(t.Context(), req, func(d runtimes.Delta) { streamed[d.Kind].WriteString(d.Text) })
	if err != nil {
		if text := err.Error(); !utf8.ValidString(text) || strings.ContainsAny(text, "\r\n\x1b") || len(text) > 2000 {
			t.Errorf("unfit message %q", text)
		}
		return nil, err
	}
	m := result.Message
	if streamed[runtimes.DeltaAnswer].String() != m.Content.String() || streamed[runtimes.DeltaReasoning].String() != m.Reasoning {
		t.Errorf("the deltas do not add up to %+v", m)
	}
	if (result.Stop == runtimes.StopToolCalls) != (len(m.ToolCalls) > 0) {
		t.Errorf("stop is %s with %d calls", result.Stop, len(m.ToolCalls))
	}
	seen := map[string]bool{"": true}
	for _, call := range m.ToolCalls {
		if seen[call.ID] || call.Name == "" || call.Args == "" {
			t.Errorf("bad call %+v", call)
		}
		if call.Args != "{}" && streamed[runtimes.DeltaToolCall].Len() == 0 {
			t.Errorf("the arguments of %+v were not streamed", call)
		}
		seen[call.ID] = true
	}
	if all := fmt.Sprint(*result); !utf8.ValidString(all) {
		t.Errorf("invalid UTF-8 in %q", all)
	}
	if u := result.Usage; min(u.Input, u.Output, u.CacheRead, u.CacheCreation, u.Reasoning) < 0 {
		t.Errorf("negative usage %+v", u)
	}
	return result, nil
}

// Read is [API.Call] with [Hello].
func (a API) Read(t *testing.T, body string) (*runtimes.Result, error) {
	t.Helper()
	return a.Call(t, Hello(), strings.NewReader(body))
}

// A Sent is the fields of a request's body, and the warnings that came of writing it.
type Sent struct {
	Fields   map[string]jsontext.Value
	Warnings []string
}

// Send returns what is sent for a request, which the server answers with reply.
func (a API) Send(t *testing.T, req *runtimes.Request, reply string) (sent Sent) {
	t.Helper()
	watched := *req
	watched.BeforeSend = func(p runtimes.Payload) error { return json.Unmarshal(p.Body, &sent.Fields) }
	result, err := a.Call(t, &watched, strings.NewReader(reply))
	if err != nil {
		t.Fatal(err)
	}
	sent.Warnings = result.Warnings
	return sent
}

// Want checks the fields that the object names, where null means that one is absent, and that there
// is a warning for each of the given words and no other.
func (s Sent) Want(t *testing.T, object string, warnings ...string) {
	t.Helper()
	var want map[string]jsontext.Value
	if err := json.Unmarshal([]byte(object), &want); err != nil {
		t.Fatal(err)
	}
	for name, value := range want {
		got, present := s.Fields[name]
		if !present {
			got = jsontext.Value("null")
		}
		if err := value.Compact(); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(value), string(got)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if len(s.Warnings) != len(warnings) {
		t.Fatalf("the warnings are %q, want them about %q", s.Warnings, warnings)
	}
	for i, word := range warnings {
		if !strings.Contains(s.Warnings[i], word) {
			t.Errorf("the warning %q is not about %q", s.Warnings[i], word)
		}
	}
}
