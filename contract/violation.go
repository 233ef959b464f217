package contract

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Violation is an invalid policy, or a route that a contract denies. Retrying cannot help.
type Violation struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Error returns the message.
func (v *Violation) Error() string { return v.Message }

// Code names the rule behind a [Violation].
type Code string

// The rules, in the order in which they are checked.
const (
	InvalidContractLimit  Code = "invalid-contract-limit"
	InvalidContract       Code = "invalid-contract"
	InvalidRequest        Code = "invalid-request"
	InvalidRequestLimit   Code = "invalid-request-limit"
	ProviderMismatch      Code = "provider-mismatch"
	ProviderNotAllowed    Code = "provider-not-allowed"
	ModelNotAllowed       Code = "model-not-allowed"
	AuthOriginNotAllowed  Code = "auth-origin-not-allowed"
	ThinkingNotAllowed    Code = "thinking-not-allowed"
	ThinkingLevelMismatch Code = "thinking-level-mismatch"
	OutputLimitExceeded   Code = "output-limit-exceeded"
)

var routeCodes = []Code{
	InvalidRequest, InvalidRequestLimit, ProviderMismatch, ProviderNotAllowed, ModelNotAllowed, AuthOriginNotAllowed,
	ThinkingNotAllowed, ThinkingLevelMismatch, OutputLimitExceeded,
}

func violationf(code Code, format string, args ...any) *Violation {
	return &Violation{Code: code, Message: fmt.Sprintf(format, args...)}
}

// A fault is what is wrong with a policy, and where. The pointer lets [Load] find the line.
type fault struct {
	at     jsontext.Pointer
	reason string
}

func (f *fault) violation() *Violation {
	code := InvalidContract
	if f.at == limitField {
		code = InvalidContractLimit
	}
	return violationf(code, "%s %s", fieldName(f.at), f.reason)
}

func element(list jsontext.Pointer, i int) jsontext.Pointer {
	return list.AppendToken(strconv.Itoa(i))
}

// fieldName writes /allowedModels/0/id as allowedModels[0].id.
func fieldName(at jsontext.Pointer) string {
	if at == "" {
		return "the policy"
	}
	var name strings.Builder
	for token := range at.Tokens() {
		if _, err := strconv.Atoi(token); err == nil && name.Len() > 0 {
			fmt.Fprintf(&name, "[%s]", token)
			continue
		}
		if name.Len() > 0 {
			name.WriteByte('.')
		}
		// An unknown key can be anything, so one that would not read as a word is quoted and cut.
		if quoted := fmt.Sprintf("%.64q", token); quoted != `"`+token+`"` || token == "" || strings.Contains(token, " ") {
			token = quoted
		}
		name.WriteString(token)
	}
	return name.String()
}
