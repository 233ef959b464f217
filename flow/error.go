package flow

import (
	"errors"
	"fmt"
)

// An Error is the reason for a refusal or a failed run.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Retryable means that the same request may succeed later. A failed run needs a new run id for that.
	Retryable bool `json:"retryable"`
	// Violation is the rule that was broken, when Code is [CodeContractViolation].
	Violation string `json:"violation,omitempty"`
}

// Error returns the code and the message.
func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Code is the kind of an [Error]. A failed model call gives its [runtimes.FailureCode] instead.
type Code string

// The codes of refusals.
const (
	CodeInvalidRequest  Code = "invalid_request"
	CodeTooLarge        Code = "too_large"
	CodeUnknownTenant   Code = "unknown_tenant"
	CodeUnknownAgent    Code = "unknown_agent"
	CodeUnknownFlow     Code = "unknown_flow"
	CodeUnknownRun      Code = "unknown_run"
	CodeRunIDConflict   Code = "run_id_conflict"
	CodeUnknownApproval Code = "unknown_approval"
	CodeQueueFull       Code = "queue_full"
	CodeUnavailable     Code = "unavailable"
)

// The codes of faults that are found once a run has been accepted.
const (
	CodeContractViolation Code = "contract_violation"
	CodeInputTooLarge     Code = "input_too_large"
	CodeNoVisionModel     Code = "no_vision_model"
	CodeUnknownProvider   Code = "unknown_provider"
	CodeUnknownTool       Code = "unknown_tool"
	CodeSandboxFailed     Code = "sandbox_failed"
	CodeWorkerCrashed     Code = "worker_crashed"
	CodeSessionConflict   Code = "session_conflict"
	CodeRecursionLimit    Code = "recursion_limit"
	CodeUnpricedModel     Code = "unpriced_model"
	CodeStopHookFailed    Code = "stop_hook_failed"
	CodeInternal          Code = "internal"
)

// Errorf returns an error that is retryable only if its code says that the fleet or the session is busy.
func Errorf(code Code, format string, args ...any) *Error {
	busy := code == CodeUnavailable || code == CodeQueueFull || code == CodeSessionConflict
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Retryable: busy}
}

// AsError returns the [*Error] in err's chain, or else one with the given code and err's text.
func AsError(err error, otherwise Code) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return Errorf(otherwise, "%v", err)
}

// HasCode reports whether err's chain holds an [*Error] with the given code.
func HasCode(err error, code Code) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Code == code
}
