package cli_test

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/claudecode"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli"
	"github.com/flowfleet/flowfleet/runtimes/internal/cli/clitest"
)

const day = 24 * time.Hour

var limits = []struct {
	text, reason string
	soon         bool // worth waiting for
	after        time.Duration
}{
	{"You've hit your session limit · resets 5pm (Europe/Berlin)", "session limit reached; resets 5pm", true, 3 * time.Hour},
	{"Session limit reached, resets 9:30am", "session limit reached; resets 9:30am", true, 21*time.Hour + 30*time.Minute},
	{"You've reached your weekly limit · resets Oct 4", "weekly limit reached; resets Oct 4", true, 2*day + 12*time.Hour},
	{"Monthly limit hit; resets January 1", "monthly limit reached; resets January 1", true, 91*day + 12*time.Hour},
	{
		"You've hit your usage limit. Upgrade (https://example.com/pro?t=abc) or try again at Oct 4th, 2026 9:00 AM.",
		"usage limit reached; resets Oct 4th, 2026 9:00 AM", true, 2*day + 21*time.Hour,
	},
	{"usage_limit_reached: try again in 2 days 3 hours 4 minutes", "usage limit reached; resets in 2 days 3 hours 4 minutes", true, 51*time.Hour + 4*time.Minute},
	{"Rate limit reached. Please try again in 1m30.5s.", "rate limit reached; resets in 1m30.5s", true, 90500 * time.Millisecond},
	{"Too Many Requests, retry in 20ms", "rate limit reached; resets in 20ms", true, 20 * time.Millisecond},
	{"RateLimitError at /home/me/key.txt\nresets 5pm", "rate limit reached", true, 0},
	{"rate_limited; resets /etc/passwd", "rate limit reached", true, 0},
	{"You've hit your Opus limit", "opus limit reached", false, 0},
	{"You're out of usage credits", "usage credits exhausted", false, 0},
	{"429 Too Many Requests\nYou exceeded your current quota", "quota exhausted", false, 0},
	{"FreeUsageLimitError", "free usage limit reached", false, 0},
	{text: "context window limit reached"},
	{text: "reached your turn limit"},
	{text: "checking usage and quota"},
}

func TestLimitWording(t *testing.T) {
	now := time.Date(2026, time.October, 1, 12, 0, 0, 0, time.UTC)
	for _, test := range limits {
		got := cli.LimitIn(test.text, now)
		want := runtimes.Failure{Code: runtimes.RateLimited, Message: "CLI rate limited: " + test.reason, Retryable: true, RetryAfter: test.after}
		if !test.soon {
			want.Cause = runtimes.CauseExhausted
		}
		if (got == nil) != (test.reason == "") || got != nil && *got != want {
			t.Errorf("%q: got %#v, want %#v", test.text, got, want)
		}
	}
}

func TestOrderOfEvidence(t *testing.T) {
	const private = "xyzzy"
	report := func(status int, text string) string {
		return fmt.Sprintf(`{"type":"result","is_error":true,"api_error_status":%d,"result":%q}`, status, text+" "+private)
	}
	for _, test := range []struct {
		name, stdout, stderr string
		want                 runtimes.FailureCode
	}{
		{"a status of 403 before the report's limit", report(403, "rate limit"), "", runtimes.AuthenticationFailed},
		{"a status of 429 before stderr", report(429, ""), "Invalid API key", runtimes.RateLimited},
		{"the report's limit before stderr", report(0, "Weekly limit reached"), "authentication failed", runtimes.RateLimited},
		{"the report's words on a login", report(0, "Not logged in · Please run /login"), "", runtimes.AuthenticationFailed},
		{"credentials before a limit on stderr", "", "rate limit\nmissing credential", runtimes.AuthenticationFailed},
		{"a limit on stderr before the rest", report(500, ""), "ratelimited", runtimes.RateLimited},
		{"stderr after output that is not JSON", "Oops\n", "Overloaded", runtimes.ProviderUnavailable},
		{"another refusal", report(422, ""), "", runtimes.InvalidRequest},
		{"a stray word", "", "author unknown; OAuth cache warmed; see login.md in the temporary directory", runtimes.RuntimeFailure},
		{"the model's words", `{"type":"result","result":"Invalid API key; rate limit"}`, "", runtimes.RuntimeFailure},
		{"a malformed line before a result", "{]\n" + `{"type":"result","stop_reason":"end_turn"}`, "", runtimes.RuntimeFailure},
	} {
		for exit := range 2 {
			t.Run(fmt.Sprint(test.name, " and exit ", exit), func(t *testing.T) {
				rt, _ := clitest.Start(t, claudecode.New, clitest.Fake{Stdout: test.stdout, Stderr: test.stderr + " " + private, Exit: exit})
				_, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
				if err == nil || runtimes.AsFailure(err).Code != test.want {
					t.Fatalf("got %#v, want %s", err, test.want)
				}
				clitest.WantNotIn(t, err.Error(), private)
			})
		}
	}
}

func TestOneWordOnCredentialsCountsAfterAFailedExit(t *testing.T) {
	for _, stderr := range []string{"xyzzy: credential helper died", "xyzzy: check your API key.", "Login xyzzy"} {
		for exit, want := range []runtimes.FailureCode{runtimes.RuntimeFailure, runtimes.AuthenticationFailed} {
			rt, _ := clitest.Start(t, claudecode.New, clitest.Fake{Stderr: stderr, Exit: exit})
			_, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
			clitest.WantFailure(t, err, runtimes.Failure{Code: want})
			clitest.WantNotIn(t, err.Error(), "xyzzy")
		}
	}
}

func TestAReplyFromAProgramThatThenFailsIsNoSuccess(t *testing.T) {
	rt, _ := clitest.Start(t, claudecode.New, clitest.Fake{Stdout: hello, Exit: 3})
	_, err := runtimes.Invoke(t.Context(), rt, clitest.Ask("Hi."))
	clitest.WantFailure(t, err, runtimes.Failure{Code: runtimes.RuntimeFailure, Message: "code 3", Usage: runtimes.Usage{Output: 9}})
}
