package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/runtimes"
)

// fail writes "CAUSE; FIX (DETAIL)". Whatever came from outside goes in detail, which is redacted.
func (x *exchange) fail(code runtimes.FailureCode, cause, fix, detail string) *runtimes.Failure {
	message := cause
	if fix != "" {
		message += "; " + fix
	}
	if detail = x.excerpt(detail); detail != "" {
		message += " (" + detail + ")"
	}
	return &runtimes.Failure{Code: code, Message: message}
}

func retryable(f *runtimes.Failure) *runtimes.Failure {
	f.Retryable = true
	return f
}

func because(cause runtimes.FailureCause, f *runtimes.Failure) *runtimes.Failure {
	f.Cause = cause
	return f
}

// explain turns whatever ended an exchange into a failure.
func (x *exchange) explain(err error) *runtimes.Failure {
	at := x.client.address
	if x.caller.Err() != nil {
		return runtimes.Cancelled()
	}
	if failure, ok := errors.AsType[*runtimes.Failure](err); ok {
		return failure
	}
	if e, ok := errors.AsType[*stopError](err); ok {
		return x.fail(runtimes.RuntimeFailure, at+" ended the reply for a reason that does not show it to be whole", "", e.reason)
	}
	if e, ok := errors.AsType[*ServerError](err); ok {
		failure := x.explainServer(e)
		failure.RetryAfter = e.retryAfter
		return failure
	}
	if e, ok := errors.AsType[*formatError](err); ok {
		if e.garbled {
			return retryable(x.fail(runtimes.RuntimeFailure, at+" sent a malformed reply", "", e.text))
		}
		return x.fail(runtimes.RuntimeFailure, at+" did not answer as "+x.client.protocol.Title+" server", x.client.config.Hints.Address, e.text)
	}
	switch {
	case errors.Is(err, errTooLarge):
		return x.fail(runtimes.RuntimeFailure, at+" sent a reply that is too large or has no end", "set an output limit that the server honours", "")
	case errors.Is(context.Cause(x.ctx), errSilent):
		cause := fmt.Sprintf("%s made no progress for %s", at, x.client.config.Timeout)
		return retryable(x.fail(runtimes.ProviderUnavailable, cause, "raise the provider's timeout if the model is just slow", ""))
	case errors.Is(err, errCutShort):
		return retryable(x.fail(runtimes.ProviderUnavailable, at+" stopped before the reply was finished", "", ""))
	}
	return x.explainTransport(err)
}

func (x *exchange) explainTransport(err error) *runtimes.Failure {
	at, fix := x.client.address, x.client.config.Hints.Address
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // the wrapper quotes the whole URL
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok && e.IsNotFound {
		return because(runtimes.CauseUnreachable, x.fail(runtimes.ProviderUnavailable, "cannot find the host of "+at, fix, e.Err))
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return x.fail(runtimes.ProviderUnavailable, "cannot trust the certificate of "+at, "check the URL, or name its authority in SSL_CERT_FILE", e.Err.Error())
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return x.fail(runtimes.ProviderUnavailable, at+" does not speak TLS", "use http:// in its URL", "")
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && (e.Op == "dial" || e.Op == "proxyconnect") {
		return because(runtimes.CauseUnreachable, retryable(x.fail(runtimes.ProviderUnavailable, "cannot connect to "+at, fix, e.Err.Error())))
	}
	return retryable(x.fail(runtimes.ProviderUnavailable, "the connection to "+at+" failed", "", err.Error()))
}

func (x *exchange) explainServer(e *ServerError) *runtimes.Failure {
	at, hints := x.client.address, x.client.config.Hints
	detail := e.message
	if !e.inReply {
		detail = strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", e.status, e.message), ": ")
	}
	switch {
	case e.status/100 == 3:
		return x.fail(runtimes.InvalidRequest, at+" redirects elsewhere, and redirects are not followed", "use the final address as the base URL", fmt.Sprint("HTTP ", e.status))
	case e.outOfQuota():
		return because(runtimes.CauseExhausted, x.fail(runtimes.RateLimited, "the quota at "+at+" is exhausted", "add credit or raise the account's limit", detail))
	case e.rateLimited():
		fix := "try again later"
		if e.retryAfter > 0 {
			fix = fmt.Sprint("try again in ", e.retryAfter.Round(time.Millisecond))
		}
		return retryable(x.fail(runtimes.RateLimited, at+" is limiting the rate of requests", fix, detail))
	case e.unknownModel() && x.model != "":
		cause := fmt.Sprintf("%s has no model %q", at, x.model)
		return because(runtimes.CauseNoSuchModel, x.fail(runtimes.InvalidRequest, cause, strings.ReplaceAll(hints.Model, "{model}", x.model), detail))
	case e.badKey():
		return x.fail(runtimes.AuthenticationFailed, at+" refused the credentials", hints.Key, detail)
	case e.botched():
		return retryable(x.fail(runtimes.RuntimeFailure, "the model wrote something that "+at+" could not parse", "", detail))
	case e.overflow():
		cause := fmt.Sprintf("the conversation does not fit the context window of %q", x.model)
		return because(runtimes.CauseOverflow, x.fail(runtimes.InvalidRequest, cause, "shorten it, lower the output limit or use a larger model", detail))
	case e.temporary():
		return retryable(x.fail(runtimes.ProviderUnavailable, at+" failed to answer", "try again later", detail))
	case e.status == http.StatusNotFound || e.status == http.StatusMethodNotAllowed:
		return because(runtimes.CauseNoSuchModel, x.fail(runtimes.InvalidRequest, at+" has no such endpoint", "check the base URL, which usually ends in /v1", detail))
	}
	return x.fail(runtimes.InvalidRequest, at+" refused the request", "", detail)
}
