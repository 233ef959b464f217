package clis_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

// An act is what the provider does with every request.
type act struct {
	runtimetest.Script
	// Status, if set, is a refusal that the script has no fault for.
	Status int
	// AtLimit means that the text ends because of the output limit.
	AtLimit bool
}

// A provider is a fake of Anthropic's and OpenAI's APIs.
type provider struct {
	url string
	// asked is closed at the first request, and hungUp when the caller drops one that hangs.
	asked, hungUp chan struct{}

	mu     sync.Mutex
	bodies []string
}

func startProvider(t *testing.T, a act) *provider {
	p := &provider{asked: make(chan struct{}), hungUp: make(chan struct{})}
	ask, hangUp := sync.OnceFunc(func() { close(p.asked) }), sync.OnceFunc(func() { close(p.hungUp) })
	mux := http.NewServeMux()
	for path, stream := range map[string]func(io.Writer, act){
		"/v1/messages": streamMessages, "/v1/responses": streamResponses, "/v1/chat/completions": streamChat,
	} {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // A caller that has gone sent what it sent.
			p.mu.Lock()
			p.bodies = append(p.bodies, string(body))
			p.mu.Unlock()
			ask()
			switch {
			case !strings.HasSuffix(r.Header.Get("Authorization")+r.Header.Get("X-Api-Key"), key):
				refuse(w, act{Status: http.StatusUnauthorized})
			case a.Fault == runtimetest.Hang:
				<-r.Context().Done()
				hangUp()
			case a.Status != 0 || a.Fault != "" && a.Fault != runtimetest.CutShort:
				refuse(w, a)
			default:
				w.Header().Set("Content-Type", "text/event-stream")
				stream(w, a)
			}
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *provider) requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.bodies)
}

func (p *provider) received() string { return strings.Join(p.requests(), "\n") }

// refuse writes an error that both vendors' clients read. Its words must not reach a failure.
func refuse(w http.ResponseWriter, a act) {
	status, kind, code, message := a.Status, "invalid_request_error", "refused", "Refused."
	switch a.Fault {
	case runtimetest.Unauthorized:
		status, kind, code, message = 401, "authentication_error", "invalid_api_key", "Incorrect API key provided."
	case runtimetest.RateLimited:
		status, kind, code, message = 429, "rate_limit_error", "rate_limit_exceeded", "Rate limit reached for requests."
	case runtimetest.Unavailable:
		status, kind, code, message = 503, "api_error", "server_error", "The server had an error."
	case runtimetest.Overflow:
		status, code, message = 400, "context_length_exceeded", "prompt is too long: 250000 tokens > 200000 maximum context length."
	default:
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"code":%q,"message":%q}}`, kind, code, message+" "+providerWords)
}
