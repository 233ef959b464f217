package openai

import (
	"fmt"
	"net/http"

	"github.com/flowfleet/flowfleet/flow"
)

// An Error has the fields of OpenAI's errors and those of the fleet's, so that either client can read it.
type Error struct {
	// Status is the HTTP status.
	Status    int       `json:"-"`
	Message   string    `json:"message"`
	Type      string    `json:"type"`
	Param     *string   `json:"param"`
	Code      flow.Code `json:"code"`
	Retryable bool      `json:"retryable"`
	Violation string    `json:"violation,omitempty"`
	RunID     string    `json:"run_id,omitempty"`
}

// Error returns the code and the message.
func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Errorf returns an error of the type that goes with an HTTP status.
func Errorf(status int, code flow.Code, format string, args ...any) *Error {
	e := &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...), Type: "invalid_request_error"}
	switch {
	case status == http.StatusUnauthorized:
		e.Type = "authentication_error"
	case status == http.StatusForbidden:
		e.Type = "permission_error"
	case status == http.StatusTooManyRequests:
		e.Type = "rate_limit_error"
	case status == http.StatusFailedDependency, status >= http.StatusInternalServerError:
		e.Type = "server_error"
	}
	return e
}

func (e *Error) about(param string) *Error {
	if param != "" {
		e.Param = &param
	}
	return e
}

// UnknownModel returns the refusal of a model that the caller cannot use.
func UnknownModel(name string) *Error {
	return Errorf(http.StatusNotFound, "model_not_found",
		"there is no model %.200q; GET /v1/models lists the choices, such as agent/main", name).about("model")
}

func invalid(param, format string, args ...any) error {
	return Errorf(http.StatusBadRequest, flow.CodeInvalidRequest, format, args...).about(param)
}

func unsupported(param, format string, args ...any) error {
	return Errorf(http.StatusBadRequest, "unsupported_parameter", format, args...).about(param)
}

// Unanswered returns the error of a run that was accepted and gave no answer. SDKs send a request
// again on 408, 409, 429 and 5xx, some whatever the headers say, and that would start a second run.
func Unanswered(code flow.Code, format string, args ...any) *Error {
	switch code {
	case flow.CodeContractViolation:
		return Errorf(http.StatusForbidden, code, format, args...)
	case flow.CodeInputTooLarge, flow.CodeNoVisionModel, flow.CodeInvalidRequest:
		return Errorf(http.StatusBadRequest, code, format, args...)
	default:
		return Errorf(http.StatusFailedDependency, code, format, args...)
	}
}
