package gateway

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/gateway/openai"
)

var errStopping = flow.Errorf(flow.CodeUnavailable, "the gateway is stopping")

type errorBody struct {
	Error *openai.Error `json:"error"`
}

// explain words any error for a client.
func explain(ctx context.Context, err error) *openai.Error {
	if worded, ok := errors.AsType[*openai.Error](err); ok {
		return worded
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = context.Cause(ctx)
	}
	refusal := flow.AsError(err, flow.CodeUnavailable)
	worded := openai.Errorf(statusOf(refusal), refusal.Code, "%s", refusal.Message)
	worded.Retryable, worded.Violation = refusal.Retryable, refusal.Violation
	return worded
}

func statusOf(refusal *flow.Error) int {
	switch code := refusal.Code; {
	case code == flow.CodeUnavailable:
		return http.StatusServiceUnavailable
	case code == flow.CodeInternal:
		return http.StatusInternalServerError
	case code == flow.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case code == flow.CodeContractViolation:
		return http.StatusForbidden
	case strings.HasPrefix(string(code), "unknown_"):
		return http.StatusNotFound
	case strings.HasSuffix(string(code), "_conflict"):
		return http.StatusConflict
	case refusal.Retryable:
		return http.StatusTooManyRequests
	}
	return http.StatusBadRequest
}

// invitesRetry reports whether the same request may be sent again as it is.
func invitesRetry(e *openai.Error) bool {
	return e.Status == http.StatusTooManyRequests || e.Status == http.StatusServiceUnavailable
}

func refuse(w http.ResponseWriter, e *openai.Error) {
	w.Header().Set("X-Should-Retry", strconv.FormatBool(invitesRetry(e)))
	if invitesRetry(e) {
		w.Header().Set("Retry-After", "1")
	}
	if e.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = writeJSON(w, e.Status, errorBody{e}) // an error always encodes
}
