package config

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"

	"github.com/flowfleet/flowfleet/flow"
)

// A password is a bearer token too, and nothing slows down guesses. NATS compares only 72 bytes of a hashed one.
const minPasswordBytes, maxPasswordBytes = 16, 72

// An authSection names variables and files, which are read only by whoever enforces it.
type authSection struct {
	users      []user
	tenantRefs []reference
	// tls is nil if the file has none.
	tls *certificates
}

type user struct {
	flow.Credential
	// Exactly one of these is set.
	password     *template
	passwordFile *reference
}

// certificates names files.
type certificates struct {
	at        place
	cert, key string
	clientCA  *reference
}

var roles = map[string]flow.Role{
	string(flow.RoleTenant): flow.RoleTenant, string(flow.RoleApprover): flow.RoleApprover,
	string(flow.RoleWorker): flow.RoleWorker, string(flow.RoleOperator): flow.RoleOperator,
}

func (c *Config) readAuth(v value) error {
	err := v.decode(keys{"users": named(c.addUser), "tls": into(&c.auth.tls, optional(c.certificates))})
	if c.Registry.Authenticated = len(c.auth.users) > 0; err == nil && !c.Registry.Authenticated {
		return v.errorf("lists no users, so it would let everyone in")
	}
	return err
}

// checkAuth runs once the whole file has been read.
func (c *Config) checkAuth() error {
	return checkDefined("tenant", c.auth.tenantRefs, c.Registry.Tenants)
}

func (c *Config) addUser(name string, v value) error {
	u := user{Credential: flow.Credential{Name: name}}
	err := v.decode(keys{
		"role":          into(&u.Role, oneOf(roles)),
		"tenant":        into(&u.Tenant, noting(&c.auth.tenantRefs)),
		"password":      into(&u.password, optional(value.password)),
		"password_file": into(&u.passwordFile, optional(c.fileReference)),
	})
	if err != nil {
		return err
	}
	tenant, named := v.get("tenant")
	switch ofTenant := u.Role == flow.RoleTenant || u.Role == flow.RoleApprover; {
	case u.Role == "":
		return v.require("role")
	case (u.password == nil) == (u.passwordFile == nil):
		return v.errorf("needs either password or password_file")
	case named && !ofTenant:
		return tenant.errorf("the role %s reaches every tenant, and cannot be limited to one", u.Role)
	case !named && ofTenant:
		u.Tenant = flow.DefaultTenant
		c.auth.tenantRefs = append(c.auth.tenantRefs, reference{v.child("tenant", v.line), u.Tenant})
	}
	c.auth.users = append(c.auth.users, u)
	return nil
}

// password refuses one that is written out, since the file goes to every worker's host.
func (v value) password() (template, error) {
	t, err := v.template()
	if err == nil && (t.text == "" || variable.FindString(t.text) != t.text) {
		return t, v.errorf("must be a variable, such as ${ACME_PASSWORD}, since others read this file; or give password_file")
	}
	return t, err
}

func (c *Config) fileReference(v value) (reference, error) {
	path, err := c.path(v)
	return reference{v.place, path}, err
}

func (c *Config) certificates(v value) (certificates, error) {
	files := certificates{at: v.place}
	err := v.decode(keys{
		"cert":      into(&files.cert, c.path),
		"key":       into(&files.key, c.path),
		"client_ca": into(&files.clientCA, optional(c.fileReference)),
	})
	if err != nil {
		return files, err
	}
	return files, v.require("cert", "key")
}

// Credentials reads the users' passwords. There are none if the file has no auth section.
func (c *Config) Credentials() ([]flow.Credential, error) {
	var credentials []flow.Credential
	owners := map[string]string{}
	for _, u := range c.auth.users {
		secret, at, err := u.secret(c.getenv)
		switch {
		case err != nil:
			return nil, err
		case len(secret) < minPasswordBytes || len(secret) > maxPasswordBytes:
			return nil, at.errorf("the password must have %d to %d characters; make one with: openssl rand -hex 16", minPasswordBytes, maxPasswordBytes)
		case strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
			return nil, at.errorf("the password must be printable ASCII with no spaces, as it is also sent in HTTP headers")
		case owners[secret] != "":
			return nil, at.errorf("the user %s has the same password, and over HTTP nothing else tells them apart", owners[secret])
		}
		owners[secret], u.Secret = u.Name, secret
		credentials = append(credentials, u.Credential)
	}
	return credentials, nil
}

func (u user) secret(getenv func(string) (string, bool)) (secret string, at place, err error) {
	if u.password != nil {
		secret, err = u.password.expand(getenv)
		return secret, u.password.at, err
	}
	secret, err = readText(u.passwordFile.name)
	return strings.TrimSpace(secret), u.passwordFile.at, u.passwordFile.at.wrap(err)
}

// TLS reads the certificate that the servers present. It returns nil if the file names none.
func (c *Config) TLS() (*tls.Config, error) {
	files := c.auth.tls
	if files == nil {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(files.cert, files.key)
	if err != nil {
		return nil, files.at.wrap(err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if ca := files.clientCA; ca != nil {
		pem, err := os.ReadFile(ca.name)
		if err != nil {
			return nil, ca.at.wrap(err)
		}
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(pem) {
			return nil, ca.at.errorf("%s holds no PEM certificate", ca.name)
		}
	}
	return config, nil
}
