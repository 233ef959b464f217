package httpapi

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes/internal/wording"
)

// A ServerError is what a server said when it refused a request or gave up on a reply.
type ServerError struct {
	// status is the HTTP status or, for an error inside a reply, the one that it quotes, if any.
	status     int
	inReply    bool
	retryAfter time.Duration
	message    string
	// labels holds the error's code, type and status, which servers use interchangeably.
	labels string
}

// Error leaves out the message, which has not been redacted.
func (e *ServerError) Error() string { return "error from the server" }

// ParseError reads an error that is bare text, an object, or either of them inside "error"
// or a list.
func ParseError(body jsontext.Value) *ServerError {
	e := &ServerError{inReply: true}
	for range 4 { // deep enough for every known shape
		var list []jsontext.Value
		var object struct {
			Error   jsontext.Value `json:"error"`
			Message jsontext.Value `json:"message"`
			Detail  jsontext.Value `json:"detail"`
			Code    jsontext.Value `json:"code"`
			Type    jsontext.Value `json:"type"`
			Status  jsontext.Value `json:"status"`
		}
		if json.Unmarshal(body, &list, Lenient) == nil && len(list) > 0 {
			body = list[0]
			continue
		}
		if json.Unmarshal(body, &object, Lenient) != nil {
			break
		}
		for _, label := range []string{textOf(object.Code), textOf(object.Type), textOf(object.Status)} {
			e.labels += " " + label
			if n, err := strconv.Atoi(label); err == nil && n >= 400 && n < 600 {
				e.status = n
			}
		}
		if object.Error.Kind() != '{' {
			e.message = cmp.Or(textOf(object.Message), textOf(object.Error), textOf(object.Detail))
			break
		}
		body = object.Error
	}
	e.message = cmp.Or(e.message, textOf(body))
	if match := askedWait.FindStringSubmatch(e.message); match != nil {
		wait, _ := time.ParseDuration(match[1]) // zero if it overflows
		e.retryAfter = min(wait, maxRetryAfter)
	}
	return e
}

const maxRetryAfter = 24 * time.Hour

// askedWait finds the wait in a message, where Gemini puts it, and OpenAI once a stream has begun.
var askedWait = regexp.MustCompile(`(?:try again|retry) in ((?:[\d.]+(?:ms|s|m|h))+)\b`)

// IsError reports whether the value of an "error" field is one. Servers fill the field with all
// kinds of nothing.
func IsError(field jsontext.Value) bool {
	return !slices.Contains([]string{"", "null", "false", `""`, "{}"}, string(field))
}

// textOf returns the content of a JSON string, and anything else as it is written.
func textOf(v jsontext.Value) string {
	var text string
	if json.Unmarshal(v, &text, Lenient) != nil {
		return string(v)
	}
	return text
}

func (e *ServerError) says(phrases ...string) bool {
	text := strings.ToLower(e.labels + " " + e.message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func (e *ServerError) matches(phrases *regexp.Regexp) bool {
	return phrases.MatchString(e.labels + " " + e.message)
}

func (e *ServerError) outOfQuota() bool {
	return e.status == http.StatusPaymentRequired || e.matches(wording.NoCredit) ||
		// Gemini and others use the same words for a limit that soon passes.
		e.matches(wording.NoQuota) && !e.says("resource_exhausted", "per minute")
}

func (e *ServerError) rateLimited() bool {
	return e.status == http.StatusTooManyRequests || e.status == 0 && e.says("rate_limit", "rate limit") ||
		e.says("rate_limit_exceeded") // Groq's 413, for the tokens of a minute
}

func (e *ServerError) badKey() bool {
	return e.status == http.StatusUnauthorized ||
		e.status == http.StatusForbidden && !e.says("flagged") || // by OpenRouter's moderation
		e.status < 500 && e.says("invalid_api_key", "authentication_error", "permission_error", "api key not valid", "valid api key")
}

// botched is how Groq reports a bad tool call or bad JSON from the model: as a bad request.
func (e *ServerError) botched() bool { return e.says("tool_use_failed", "json_validate_failed") }

func (e *ServerError) overflow() bool { return e.matches(wording.Overflow) }

func (e *ServerError) unknownModel() bool {
	return e.status < 500 && e.matches(wording.NoSuchModel) ||
		e.status == http.StatusNotFound && e.says("model") && e.says("not found", "not_found", "does not exist")
}

func (e *ServerError) temporary() bool {
	if e.status == 0 {
		return !e.says("invalid_")
	}
	return e.status >= 500 || e.status == http.StatusRequestTimeout || e.status == http.StatusConflict
}

// retryAfter returns the wait that a response asks for, up to a day, or zero.
func retryAfter(header http.Header) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = time.Until(at).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}
