package runtimes

import (
	"errors"
	"fmt"
	"time"
)

// A Failure is a model call that gave no reply.
type Failure struct {
	Code FailureCode `json:"code"`
	// Message names the cause and, where it is known, the fix. It never holds a credential.
	Message string `json:"message"`
	// Retryable means that the same request may succeed later.
	Retryable bool `json:"retryable"`
	// Cause narrows the code down, where a caller would act differently.
	Cause FailureCause `json:"cause,omitempty"`
	// RetryAfter is how long the provider asked us to wait, or zero.
	RetryAfter time.Duration `json:"-"`
	// Usage is what the provider reported before the call failed, and may bill.
	Usage Usage `json:"usage,omitzero"`
}

// Failf returns a failure that is not retryable, with a formatted message.
func Failf(code FailureCode, format string, args ...any) *Failure {
	return &Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Cancelled returns the failure of a call whose context has ended.
func Cancelled() *Failure { return Failf(Aborted, "the model call was cancelled") }

// Error returns the message.
func (f *Failure) Error() string { return f.Message }

// FailureCode is the kind of a [Failure].
type FailureCode string

// The kinds of failure.
const (
	Aborted              FailureCode = "aborted"
	AuthenticationFailed FailureCode = "authentication_failed"
	InvalidRequest       FailureCode = "invalid_request"
	RateLimited          FailureCode = "rate_limited"
	ProviderUnavailable  FailureCode = "provider_unavailable"
	RuntimeFailure       FailureCode = "runtime_failure"
)

// FailureCause is a particular reason for a [Failure].
type FailureCause string

// The causes that are told apart.
const (
	// CauseNoSuchModel means that the fault is not in the conversation, which another model may take.
	CauseNoSuchModel FailureCause = "no_such_model"
	// CauseOverflow means that the conversation does not fit the model's window.
	CauseOverflow FailureCause = "context_overflow"
	// CauseUnreachable means that no connection could be made, so the provider never saw the request.
	CauseUnreachable FailureCause = "unreachable"
	// CauseExhausted means that credit is spent, or that a limit has no known reset. Even if the
	// failure is retryable, another try soon is unlikely to help.
	CauseExhausted FailureCause = "exhausted"
)

// AsFailure returns the [*Failure] in err's chain, or else a final one with err's text.
func AsFailure(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return &Failure{Code: RuntimeFailure, Message: err.Error()}
}
