package bus

import (
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
)

// A Denial is NATS refusing a subject to a user. The server tells the connection, and not the call
// that caused it, which would wait for its timeout.
type Denial struct {
	Subject string
	// Subscribe tells a refused subscription from a refused message.
	Subscribe bool
}

var violation = regexp.MustCompile(`Violation for (Publish|Subscription) to "([^"]*)"`)

// DenialOf reads an error that a connection's error handler was given.
func DenialOf(err error) (Denial, bool) {
	match := violation.FindStringSubmatch(err.Error())
	if match == nil || !errors.Is(err, nats.ErrPermissionViolation) {
		return Denial{}, false
	}
	return Denial{Subject: match[2], Subscribe: match[1] == "Subscription"}, true
}

// cripples reports whether a coordinator or a worker cannot work without the subject. No subject that
// a tenant has a say in counts, or a tenant could stop them.
func (d Denial) cripples() bool {
	if d.Subscribe {
		return !strings.HasPrefix(d.Subject, "$SRV.")
	}
	return strings.HasPrefix(d.Subject, "_fleet.") || strings.HasPrefix(d.Subject, "$JS.")
}

// isTLSMismatch reports whether a connection failed in a way that waiting will not mend.
func isTLSMismatch(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, nats.ErrSecureConnWanted)
}

// ErrCredentials means that NATS would not let a connection in, or put it out.
var ErrCredentials = errors.New("NATS refused the connection: the user or password is missing or wrong")

// CredentialsRefused returns [ErrCredentials] if that is what a connection's error means, or else nil.
func CredentialsRefused(err error) error {
	if errors.Is(err, nats.ErrAuthorization) {
		return fmt.Errorf("%w (%w)", ErrCredentials, nats.ErrAuthorization)
	}
	return nil
}
