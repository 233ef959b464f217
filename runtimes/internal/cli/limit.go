package cli

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/wording"
)

const (
	rateLimit = "rate limit reached"
	noCredit  = "usage credits exhausted"
	planKinds = `(session|weekly|opus|sonnet|fast|monthly spend|monthly|usage credit|free usage|usage)`
)

// limitWordings go from the most telling to the least. Only the forms that say that a limit was hit
// are listed, so that a limit on context or turns is not taken for one.
var limitWordings = []struct {
	phrase *regexp.Regexp
	reason string // may refer to the phrase's groups
}{
	{regexp.MustCompile(`(?:hit|reached|exceeded) your ` + planKinds + ` limit`), "$1 limit reached"},
	{regexp.MustCompile(`\b` + planKinds + ` limit (?:reached|exceeded|hit)`), "$1 limit reached"},
	{regexp.MustCompile(`freeusagelimiterror`), "free usage limit reached"},
	{regexp.MustCompile(`usage_limit_(?:reached|exceeded)|gousagelimiterror`), "usage limit reached"},
	{wording.NoCredit, noCredit},
	{wording.NoQuota, "quota exhausted"},
	{regexp.MustCompile(`rate.?limit|too[ _]many[ _]requests`), rateLimit},
}

// A limit is one that a CLI ran into.
type limit struct {
	reason string
	reset  reset
}

// findLimit looks for a limit in text, and for its reset in the rest of the same line.
func findLimit(text string, now time.Time) (limit, bool) {
	for _, known := range limitWordings {
		for line := range strings.Lines(text) {
			lower := lowerASCII(line)
			if at := known.phrase.FindStringSubmatchIndex(lower); at != nil {
				return limit{string(known.phrase.ExpandString(nil, known.reason, lower, at)), findReset(line[at[1]:], now)}, true
			}
		}
	}
	return limit{}, false
}

// lowerASCII, unlike strings.ToLower, leaves every byte in its place.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c - 'A' + 'a'
		}
	}
	return string(lower)
}

func (r *Report) limit(now time.Time) (limit, bool) {
	hit, ok := findLimit(r.Text, now)
	switch {
	case ok:
	case r.Status == http.StatusTooManyRequests:
		hit = limit{rateLimit, findReset(r.Text, now)}
	case r.Status == http.StatusPaymentRequired:
		hit.reason = noCredit
	default:
		return limit{}, false
	}
	hit.reset.wait = cmp.Or(r.RetryAfter, hit.reset.wait)
	return hit, true
}

// failure is always retryable, since every limit of a CLI's passes in the end. Its cause marks those
// that are not worth waiting for.
func (l limit) failure(name string) *runtimes.Failure {
	f := runtimes.Failf(runtimes.RateLimited, "%s rate limited: %s", name, l.reason)
	if l.reset.text != "" {
		f.Message += "; resets " + l.reset.text
	}
	f.Retryable, f.RetryAfter = true, l.reset.wait
	if l.reason == noCredit || l.reason != rateLimit && l.reset.wait == 0 {
		f.Cause = runtimes.CauseExhausted
	}
	return f
}
