package bridge

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/receipt"
)

const (
	// minSecretBytes keeps values such as "1" from blanking out a message.
	minSecretBytes = 4
	maxRetryAfter  = 365 * 24 * time.Hour
)

var (
	deltaKinds = map[string]runtimes.DeltaKind{
		"answer": runtimes.DeltaAnswer, "reasoning": runtimes.DeltaReasoning, "tool_call": runtimes.DeltaToolCall,
	}
	// A program cannot say aborted: only the caller knows that.
	failureCodes = []runtimes.FailureCode{
		runtimes.AuthenticationFailed, runtimes.InvalidRequest, runtimes.RateLimited, runtimes.ProviderUnavailable,
	}
)

// A record is a line of output. One with none of these fields is passed over.
type record struct {
	Delta   *delta           `json:"delta"`
	Result  *runtimes.Result `json:"result"`
	Failure *failure         `json:"failure"`
}

type delta struct {
	Text string `json:"text"`
	Kind string `json:"kind"`
}

type failure struct {
	runtimes.Failure
	RetryAfterMS float64 `json:"retry_after_ms"`
}

// An exchange is one call, and what the program has said in it.
type exchange struct {
	rt   *Runtime
	req  *runtimes.Request
	emit func(runtimes.Delta)

	streamed strings.Builder
	result   *runtimes.Result
}

func (x *exchange) fault(what string) *runtimes.Failure {
	return runtimes.Failf(runtimes.RuntimeFailure, "%s %s", x.rt.program.Name(), what)
}

func (x *exchange) read(line []byte) error {
	var r record
	switch err := json.Unmarshal(line, &r, jsontext.AllowInvalidUTF8(true)); {
	case err != nil:
		return x.fault("wrote a line that is not a delta, a result or a failure in JSON; anything else belongs on stderr")
	case r.Failure != nil:
		return x.relay(r.Failure)
	case x.result != nil:
		return x.fault("went on writing after its result")
	case r.Result != nil:
		x.result = r.Result
	case r.Delta != nil:
		kind, known := deltaKinds[cmp.Or(r.Delta.Kind, "answer")]
		if !known {
			return x.fault("wrote a delta whose kind is not answer, reasoning or tool_call")
		}
		x.pass(kind, r.Delta.Text)
	}
	return nil
}

func (x *exchange) pass(kind runtimes.DeltaKind, text string) {
	if kind == runtimes.DeltaAnswer {
		x.streamed.WriteString(text)
	}
	if text != "" {
		x.emit(runtimes.Delta{Kind: kind, Text: text})
	}
}

// relay makes the program's failure ours: one short line, without the values of its variables.
func (x *exchange) relay(f *failure) *runtimes.Failure {
	if !slices.Contains(failureCodes, f.Code) {
		f.Code = runtimes.RuntimeFailure
	}
	if f.Code != runtimes.InvalidRequest || f.Cause != runtimes.CauseOverflow && f.Cause != runtimes.CauseNoSuchModel {
		f.Cause = ""
	}
	message := cmp.Or(f.Message, string(f.Code))
	for _, secret := range x.rt.secrets {
		if len(secret) >= minSecretBytes {
			message = strings.ReplaceAll(message, secret, "[redacted]")
		}
	}
	message = strings.Join(strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	f.Message = x.rt.program.Name() + ": " + strings.ToValidUTF8(message[:min(len(message), 300)], "")
	f.RetryAfter = time.Duration(min(max(f.RetryAfterMS*float64(time.Millisecond), 0), float64(maxRetryAfter)))
	f.Usage = receipt.Plausible(f.Usage)
	return &f.Failure
}
