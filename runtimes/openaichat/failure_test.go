package openaichat

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/endpoint"
	"github.com/flowfleet/flowfleet/runtimes/runtimetest"
)

const (
	final = false
	retry = true
)

var failures = map[string]struct {
	status    int
	body      string
	code      runtimes.FailureCode
	retryable bool
	says      string
}{
	"bad key":           {401, `{"error":{"message":"Incorrect API key"}}`, runtimes.AuthenticationFailed, final, "check the API key (HTTP 401: Incorrect API key)"},
	"bad key in array":  {400, `[{"error":{"code":400,"message":"API key not valid.","status":"INVALID_ARGUMENT"}}]`, runtimes.AuthenticationFailed, final, "(HTTP 400: API key not valid.)"},
	"unknown model":     {404, `{"error":{"message":"model \"m1\" not found, try pulling it first"}}`, runtimes.InvalidRequest, final, `has no model "m1"; pull m1 (`},
	"wrong path":        {404, "404 page not found\n", runtimes.InvalidRequest, final, "usually ends in /v1"},
	"rate limit":        {429, `{"error":"too many tokens for the context window of a minute"}`, runtimes.RateLimited, retry, "limiting the rate"},
	"quota":             {429, `{"error":{"message":"Pay up.","code":"insufficient_quota"}}`, runtimes.RateLimited, final, "is exhausted; add credit"},
	"spending limit":    {400, `{"error":{"message":"You have reached your specified API usage limits."}}`, runtimes.RateLimited, final, "is exhausted"},
	"rate limit as 413": {413, `{"error":{"message":"Request too large","code":"rate_limit_exceeded"}}`, runtimes.RateLimited, retry, "limiting the rate"},
	"long messages":     {400, `{"error":{"message":"Please reduce the length of the messages or completion."}}`, runtimes.InvalidRequest, final, "does not fit"},
	"no credit":         {402, ``, runtimes.RateLimited, final, "(HTTP 402)"},
	"quota per minute":  {429, `[{"error":{"message":"You exceeded your current quota","status":"RESOURCE_EXHAUSTED"}}]`, runtimes.RateLimited, retry, "limiting the rate"},
	"overflow":          {400, `{"object":"error","message":"This model's maximum context length is 8 tokens"}`, runtimes.InvalidRequest, final, "does not fit the context window"},
	"overflow as 500":   {500, `{"error":{"message":"Context size has been exceeded."}}`, runtimes.InvalidRequest, final, "does not fit the context window"},
	"bad request":       {422, `{"detail":[{"msg":"bad seed"}]}`, runtimes.InvalidRequest, final, "bad seed"},
	"no deployment":     {404, `{"error":{"code":"DeploymentNotFound"}}`, runtimes.InvalidRequest, final, `has no model "m1"`},
	"moderation":        {403, `{"error":{"message":"Your input was flagged"}}`, runtimes.InvalidRequest, final, "refused the request"},
	"botched call":      {400, `{"error":{"type":"invalid_request_error","code":"tool_use_failed"}}`, runtimes.RuntimeFailure, retry, "could not parse"},
	"wait in the text":  {429, `[{"error":{"message":"Please retry in 34.5s."}}]`, runtimes.RateLimited, retry, "try again in 34.5s"},
	"request timeout":   {408, ``, runtimes.ProviderUnavailable, retry, "HTTP 408"},
	"proxy page":        {502, "<html>\r\n\x1b[1m" + strings.Repeat("Bad gateway\n", 60), runtimes.ProviderUnavailable, retry, "…)"},

	"error in a chunk":  {200, say("a") + event(`{"error":{"code":429,"message":"Slow down"}}`) + done, runtimes.RateLimited, retry, "(Slow down)"},
	"error in a choice": {200, event(`{"choices":[{"error":{"code":502,"message":"Upstream died"}}]}`) + done, runtimes.ProviderUnavailable, retry, "(Upstream died)"},
	"error as a reason": {200, say("a") + finish("error") + done, runtimes.ProviderUnavailable, retry, "finish_reason is error"},
	"unknown reason":    {200, say("a") + finish("repetition") + done, runtimes.RuntimeFailure, final, "does not show it to be whole (repetition)"},
	"malformed call":    {200, finish("function_call_filter: MALFORMED_FUNCTION_CALL") + done, runtimes.RuntimeFailure, retry, "malformed reply"},
	"error field":       {200, `error: {"code":400,"message":"the request exceeds the available context size"}` + "\n\n" + done, runtimes.InvalidRequest, final, "does not fit"},
	"error event":       {200, "event: error\n" + event(`{"message":"Overloaded"}`) + done, runtimes.ProviderUnavailable, retry, "(Overloaded)"},
	"error unframed":    {200, say("a") + `{"error":"runner crashed"}`, runtimes.ProviderUnavailable, retry, "(runner crashed)"},
	"error document":    {200, `{"error":{"type":"invalid_request_error","message":"No."}}`, runtimes.InvalidRequest, final, "(No.)"},
	"error array":       {200, `[{"error":{"code":503,"message":"Busy"}}]`, runtimes.ProviderUnavailable, retry, "(Busy)"},
	"no finish":         {200, say("a"), runtimes.ProviderUnavailable, retry, "stopped before the reply was finished"},
	"DONE after text":   {200, say("a") + done, runtimes.ProviderUnavailable, retry, "stopped before"},
	"cut after stop":    {200, say("a") + finish("stop") + `data: {"choices":[{"delta":{"content":"b`, runtimes.ProviderUnavailable, retry, "stopped before"},
	"more after stop":   {200, say("a") + finish("stop") + say("b"), runtimes.ProviderUnavailable, retry, "stopped before"},
	"call promised":     {200, say("Let me look.") + calledStop, runtimes.RuntimeFailure, retry, "holds none"},
	"only DONE":         {200, done, runtimes.ProviderUnavailable, retry, "stopped before"},
	"DONE in a call":    {200, piece(0, "a", "f", `{"x`) + done, runtimes.ProviderUnavailable, retry, "stopped before"},
	"half a document":   {200, `{"choices":[`, runtimes.ProviderUnavailable, retry, "stopped before"},
	"garbled chunk":     {200, say("a") + event(`{"choi`) + say("c") + stopped, runtimes.RuntimeFailure, retry, "malformed reply"},
	"nameless call":     {200, piece(0, "a", "", "{}") + calledStop, runtimes.RuntimeFailure, retry, "has no name"},
	"web page":          {200, "<!doctype html>\n<p>Hi", runtimes.RuntimeFailure, final, "did not answer as a Chat Completions server"},
	"other JSON":        {200, `{"status":"ok"}`, runtimes.RuntimeFailure, final, "did not answer as a Chat Completions server"},
}

var wantFailure = runtimetest.WantFailure

func TestFailures(t *testing.T) {
	for name, tt := range failures {
		t.Run(name, func(t *testing.T) {
			rt := serve(t, Config{Hints: endpoint.Hints{Model: "pull {model}"}}, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(tt.status)
				fmt.Fprint(w, tt.body)
			})
			f := wantFailure(t, invoke(t, rt), tt.code, tt.retryable, tt.says)
			if spent := tt.code == runtimes.RateLimited && !tt.retryable; spent != (f.Cause == runtimes.CauseExhausted) {
				t.Errorf("the cause is %q", f.Cause)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	for _, tt := range []struct {
		name, value string
		least, most time.Duration
	}{
		{value: "7", least: 7 * time.Second, most: 7 * time.Second},
		{name: "Retry-After-Ms", value: "250", least: 250 * time.Millisecond, most: 250 * time.Millisecond},
		{value: time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), least: 55 * time.Minute, most: time.Hour},
		{value: "1e30", least: 24 * time.Hour, most: 24 * time.Hour},
		{value: "-1"}, {value: "NaN"}, {value: "soon"},
	} {
		rt := serve(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(cmp.Or(tt.name, "Retry-After"), tt.value)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		err := invoke(t, rt)
		wantFailure(t, err, runtimes.RateLimited, retry, "try again")
		if got := runtimes.AsFailure(err).RetryAfter; got < tt.least || got > tt.most {
			t.Errorf("%s: got %s", tt.value, got)
		}
	}
}

func TestFailuresHoldNoSecrets(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		_, token, _ := strings.Cut(r.Header.Get("X-Token"), " ")
		_, password, _ := r.BasicAuth()
		fmt.Fprintln(w, r.Header.Get("Authorization"), token, password, r.URL, r.URL.Query(), "sk-SECRET****tail")
		fmt.Fprint(w, strings.Repeat(token, 50)) // some copy straddles the end of the excerpt
	}))
	defer server.Close()
	cfg := Config{
		BaseURL: strings.Replace(server.URL, "://", "://SECRET-user:SECRET%2Fpass@", 1) + "/v1?key=SECRET%20query",
		Headers: map[string]string{"X-Token": "Token SECRET-header"},
	}
	basic := newRuntime(t, cfg)
	cfg.Key = func() (string, error) { return "SECRET-key", nil }
	bearer := newRuntime(t, cfg)

	errs := []error{invoke(t, basic), invoke(t, bearer)}
	wantFailure(t, errs[1], runtimes.AuthenticationFailed, final, "HTTP 401: Bearer [redacted]")
	server.Close()
	_, badURL := New(Config{BaseURL: "http://user:SECRET@host:port"})
	_, badHeader := New(Config{BaseURL: server.URL, Headers: map[string]string{"X-Token": "SECRET\n"}})
	for _, err := range append(errs, invoke(t, bearer), badURL, badHeader) {
		const encoded = "U0VDUkVU" // SECRET in base 64
		if err == nil || strings.Contains(err.Error(), "SEC") || strings.Contains(err.Error(), encoded) {
			t.Errorf("got %v", err)
		}
	}
}

func TestPartsOfAHeaderAreSecrets(t *testing.T) {
	rt := serve(t, Config{Headers: map[string]string{"X-T": `tok=first; b="second",third`}}, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "first second third", http.StatusUnauthorized)
	})
	wantFailure(t, invoke(t, rt), runtimes.AuthenticationFailed, final, "[redacted] [redacted] [redacted]")
}

func TestUnreachableServers(t *testing.T) {
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	rt := newRuntime(t, Config{BaseURL: strings.Replace(plain.URL, "http", "https", 1)})
	wantFailure(t, invoke(t, rt), runtimes.ProviderUnavailable, final, "does not speak TLS")

	plain.Close()
	rt = newRuntime(t, Config{BaseURL: plain.URL, Hints: endpoint.Hints{Address: "start it"}})
	if f := wantFailure(t, invoke(t, rt), runtimes.ProviderUnavailable, retry, "cannot connect to "+plain.URL+"; start it"); f.Cause != runtimes.CauseUnreachable {
		t.Errorf("the cause is %q", f.Cause)
	}

	selfSigned := httptest.NewUnstartedServer(http.NotFoundHandler())
	selfSigned.Config.ErrorLog = log.New(io.Discard, "", 0)
	selfSigned.StartTLS()
	defer selfSigned.Close()
	rt = newRuntime(t, Config{BaseURL: selfSigned.URL})
	wantFailure(t, invoke(t, rt), runtimes.ProviderUnavailable, final, "cannot trust the certificate")
}
