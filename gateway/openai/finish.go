package openai

import (
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

const filtered = "content_filter"

// finishReason says how an answer ends, or returns an [*Error] if OpenAI has no honest word for it.
func finishReason(outcome *flow.Outcome) (string, error) {
	switch reason := outcome.TerminateReason; reason.Kind {
	case flow.ReasonCompleted:
		if len(outcome.ToolCalls) == 0 {
			return "stop", nil
		}
		if outcome.Clipped {
			return "", Unanswered(flow.CodeTooLarge, "the model's tool calls do not fit in one NATS message")
		}
		return "tool_calls", nil
	case flow.ReasonMaxOutputTokens, flow.ReasonMaxIterations, flow.ReasonContextBudget, flow.ReasonPartialResult:
		return "length", nil
	case flow.ReasonRefusal, flow.ReasonInputBlocked, flow.ReasonOutputBlocked:
		return filtered, nil
	case flow.ReasonCancelled:
		return "", Unanswered("cancelled", "the run was cancelled")
	default:
		if failure := outcome.Error; failure != nil {
			err := Unanswered(failure.Code, "%s", failure.Message)
			err.Retryable, err.Violation = failure.Retryable, failure.Violation
			return "", err
		}
		return "", Unanswered(flow.Code(reason.Kind), "the run was stopped: %s", strings.TrimSpace(string(reason.Kind)+" "+reason.Reason))
	}
}
