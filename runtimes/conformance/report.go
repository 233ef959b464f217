// Package conformance checks that a runtime keeps the promises of [runtimes.Runtime] and
// [runtimes.Batcher], by calling it. A report holds no part of any request, reply or error message,
// so it can be stored and shared.
package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flowfleet/flowfleet/runtimes"
)

// A Report lists the checks that were made, in order.
type Report struct {
	Findings []Finding `json:"checks"`
}

// A Finding is the result of one check.
type Finding struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Detail says what was required, or gives counts and failure codes.
	Detail string `json:"detail"`
}

// Err returns an error that names each failed check, or nil if all passed.
func (r Report) Err() error {
	var failed []string
	for _, f := range r.Findings {
		if !f.Passed {
			failed = append(failed, f.Name+": "+f.Detail)
		}
	}
	if failed == nil {
		return nil
	}
	return errors.New("the runtime does not conform: " + strings.Join(failed, "; "))
}

func (r *Report) add(name string, passed bool, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{Name: name, Passed: passed, Detail: fmt.Sprintf(format, args...)})
}

var codes = []runtimes.FailureCode{
	runtimes.Aborted, runtimes.AuthenticationFailed, runtimes.InvalidRequest,
	runtimes.RateLimited, runtimes.ProviderUnavailable, runtimes.RuntimeFailure,
}

// codeOf returns only a code that we define, since any other could be content.
func codeOf(err error) runtimes.FailureCode {
	if f, ok := errors.AsType[*runtimes.Failure](err); ok && slices.Contains(codes, f.Code) {
		return f.Code
	}
	return "an untyped error"
}
