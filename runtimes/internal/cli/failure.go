package cli

import (
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/internal/receipt"
	"github.com/flowfleet/flowfleet/runtimes/internal/wording"
	"github.com/flowfleet/flowfleet/runtimes/process"
)

// Whole phrases are matched, since a stray "author" or "OAuth" would make a failure final.
var (
	saysAuth = regexp.MustCompile(`(?i)\b(unauthori[sz]ed|unauthenticated|not (logged in|authenticated)|log ?in (is )?required|` +
		`(please|must) (run /?)?(log|sign) ?in|(log|sign) ?in again|(provider)?auth(entication)?[ _]?(error|failed|failure|required)|failed to authenticate|` +
		`(invalid|incorrect|missing|expired|revoked|bad|no)[ _](api[ _-]?key|credentials?|(access |auth |oauth |bearer )token)|` +
		`(api[ _-]?key|credentials?|(access|auth|oauth|refresh) token) (is |are |has |was |were )?(invalid|missing|expired|revoked|rejected|not (valid|found|set)))\b`)
	// namesAuth is weaker evidence: one word, though not as a part of a file's name.
	namesAuth       = regexp.MustCompile(`(?i)(^|[^\w./-])(credentials?|api[ _-]key|login)\.?($|[^\w./-])`)
	saysUnavailable = regexp.MustCompile(`(?i)overloaded|unavailable|temporarily|temporary (error|failure)|high demand|at capacity|timed out|cannot connect|` +
		`connection[ _](failed|refused|reset|error)|stream (disconnected|error)`)
	saysCalledTool = regexp.MustCompile(`error=unsupported (custom tool )?call`)
	saysBadSchema  = regexp.MustCompile(`--json-schema is not a valid`)
	saysUsage      = regexp.MustCompile(`(?i)unknown (option|argument|configuration field|feature flag)|unexpected argument`)
)

// A Report is a CLI's structured account of a failure. It is searched, and never shown.
type Report struct {
	// Status is the provider's HTTP status, or zero.
	Status int
	// Text holds the CLI's and the provider's words, and none of the model's.
	Text string
	// RetryAfter is the provider's own figure, or zero.
	RetryAfter time.Duration
	// Transient means that the CLI's format, not its wording, shows that another try may succeed.
	Transient bool
	// Misfit means that the CLI itself found no value that fits the schema.
	Misfit bool
	// CalledTool means that the model called a tool, though it was offered none.
	CalledTool bool
	// UnknownStop means that the reply ended for a reason that is not known to mean a whole one.
	UnknownStop bool
}

// explain weighs the evidence: the report on credentials, then on limits; stderr on the same two;
// and only then anything else. The message is made of our own phrases.
func (r *Reply) explain(exit process.Exit) *runtimes.Failure {
	var report Report
	if r.Report != nil {
		report = *r.Report
	}
	name, now := r.profile.Name, time.Now()
	switch { // These come first because the words around them may be the model's.
	case report.Misfit:
		return receipt.Misfit(name)
	case report.CalledTool || saysCalledTool.MatchString(exit.Stderr):
		return &runtimes.Failure{Code: runtimes.RuntimeFailure, Retryable: true, Message: "the model called a tool, and " + name + " is allowed none"}
	case saysBadSchema.MatchString(exit.Stderr):
		return runtimes.Failf(runtimes.InvalidRequest, "%s refused the schema; use only the keywords of JSON Schema draft 7", name)
	}
	refused := runtimes.Failf(runtimes.AuthenticationFailed, "%s has no credentials that the provider accepts; %s", name, r.profile.Login)
	if report.Status == http.StatusUnauthorized || report.Status == http.StatusForbidden {
		return refused
	}
	if hit, ok := report.limit(now); ok {
		return hit.failure(name)
	}
	failed := exit.Code > 0 && !exit.Stopped
	if saysAuth.MatchString(report.Text) || saysAuth.MatchString(exit.Stderr) || failed && namesAuth.MatchString(exit.Stderr) {
		return refused
	}
	if hit, ok := findLimit(exit.Stderr, now); ok {
		return hit.failure(name)
	}
	return r.explainOther(report, exit)
}

func (r *Reply) explainOther(report Report, exit process.Exit) *runtimes.Failure {
	name, words := r.profile.Name, report.Text+"\n"+exit.Stderr
	f := &runtimes.Failure{Code: runtimes.RuntimeFailure}
	switch status := report.Status; {
	case status < 500 && wording.Overflow.MatchString(words):
		f.Code, f.Cause = runtimes.InvalidRequest, runtimes.CauseOverflow
		f.Message = fmt.Sprintf("the conversation does not fit the context window of %q; shorten it or use a larger model", r.task.Model)
	case status == http.StatusNotFound || status < 500 && wording.NoSuchModel.MatchString(words):
		f.Code, f.Cause = runtimes.InvalidRequest, runtimes.CauseNoSuchModel
		f.Message = fmt.Sprintf("%s has no model %q; check the name, and that the account may use it", name, r.task.Model)
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict ||
		report.Transient || status == 0 && saysUnavailable.MatchString(words):
		f.Code, f.Retryable, f.RetryAfter = runtimes.ProviderUnavailable, true, report.RetryAfter
		f.Message = name + " got no whole answer from its provider; try again later"
	case status >= 400:
		f.Code, f.Message = runtimes.InvalidRequest, "the provider of "+name+" refused the request"
	case saysUsage.MatchString(exit.Stderr):
		f.Message = fmt.Sprintf("%s does not know one of its options; install version %s", name, r.profile.Version)
	case report.UnknownStop:
		f.Message = name + " ended the reply for a reason that does not show it to be whole"
	case r.Report != nil:
		f.Message = name + " reported an error of an unknown kind"
	case exit.Code < 0:
		f.Message = name + " was ended by a signal"
	case exit.Code > 0:
		f.Message = fmt.Sprintf("%s exited with the code %d", name, exit.Code)
	case r.malformed:
		f.Message = fmt.Sprintf("%s wrote output that is not in its JSON format; install version %s", name, r.profile.Version)
	default:
		f.Message = name + " exited without a whole reply"
	}
	if report.Status >= 400 && report.Status < 600 {
		f.Message += fmt.Sprintf(" (HTTP %d)", report.Status)
	}
	return f
}
