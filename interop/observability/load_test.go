package observability

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
)

// A load is a model, and a caller who makes each thing happen that a dashboard shows.
type load struct {
	t               *testing.T
	modelURL, token string
	stalled         atomic.Bool
	pace            <-chan time.Time
}

func newLoad(t *testing.T) *load {
	l := &load{t: t, pace: time.Tick(time.Second)}
	model := httptest.NewServer(http.HandlerFunc(l.model))
	t.Cleanup(model.Close)
	l.modelURL = model.URL + "/v1"
	return l
}

func (l *load) model(w http.ResponseWriter, r *http.Request) {
	scripted.Handler(func(ctx context.Context, call *scripted.Call) {
		switch prompt, results := call.Turn(); {
		case prompt == "stall" && !l.stalled.Swap(true):
			<-ctx.Done()
		case prompt == "fail":
			call.Fail(http.StatusBadRequest, "invalid_request_error", "no")
		case prompt == "tool" && len(results) == 0:
			call.Use("note", `{"text":"a note"}`)
		case prompt == "leak":
			call.Say("my key is AKIA" + strings.Repeat("Q7", 8))
		case prompt == "priced":
			call.Write("an answer")
			fmt.Fprint(w, `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":`+
				`{"prompt_tokens":900,"completion_tokens":9,"prompt_tokens_details":{"cached_tokens":500},"cost":0.01}}`+"\n\ndata: [DONE]\n\n")
		default:
			call.Say("ok")
		}
	}).ServeHTTP(w, r)
}

func (l *load) post(path, body string) (status int) {
	request, err := http.NewRequestWithContext(l.t.Context(), http.MethodPost, "http://127.0.0.1:8420"+path, strings.NewReader(body))
	check.OK(l.t, err)
	request.Header.Set("Authorization", "Bearer "+l.token)
	response, err := http.DefaultClient.Do(request)
	check.OK(l.t, err)
	check.OK(l.t, response.Body.Close())
	return response.StatusCode
}

// round sends one request of each kind, at most once a second.
func (l *load) round() {
	<-l.pace
	for _, request := range []string{
		`{"input": "priced"}`,
		`{"input": "tool"}`,
		`{"input": "fail"}`,
		`{"input": "leak"}`,
		`{"input": "more than the limit", "max_output_tokens": 5}`,
		`{"input": "over budget", "budget": {"tokens": 1}}`,
		`{"input": "refused", "agent_id": "nobody"}`,
		`{"input": "denied", "model_contract": {"allowedModels": [{"provider": "local", "id": "another"}], "allowedProviders": ["local"],
			"allowedAuthOrigins": ["local"], "thinking": false, "maxOutputTokens": 100}}`,
	} {
		l.post("/v1/runs?wait=true", request)
	}
}

// receiveSpans listens where the collector would, and reports whether both programs have sent spans.
func receiveSpans(t *testing.T) func() bool {
	var coordinator, worker atomic.Bool
	listener, err := net.Listen("tcp", "127.0.0.1:4318")
	check.OK(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/v1/traces" {
			coordinator.CompareAndSwap(false, strings.Contains(string(body), "flowfleet-coordinator"))
			worker.CompareAndSwap(false, strings.Contains(string(body), "flowfleet-worker"))
		}
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return func() bool { return coordinator.Load() && worker.Load() }
}
