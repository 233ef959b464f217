package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// Server is the flags that say how to reach NATS. The NATS_ variables are those of the nats program.
type Server struct {
	NATS         string `name:"nats" env:"FLEET_NATS,NATS_URL" placeholder:"URL" help:"The NATS server, or several with commas. It may hold USER:PASSWORD@."`
	User         string `env:"FLEET_USER,NATS_USER" placeholder:"NAME" help:"The user to connect as."`
	Password     string `env:"FLEET_PASSWORD,NATS_PASSWORD" placeholder:"TEXT" help:"Its password. Prefer the variable: others on the host can see a flag."`
	PasswordFile string `env:"FLEET_PASSWORD_FILE" placeholder:"FILE" help:"A file that holds its password."`
	Creds        string `env:"FLEET_CREDS,NATS_CREDS" placeholder:"FILE" help:"A NATS credentials file."`
	TLSCA        string `name:"tls-ca" env:"FLEET_TLS_CA,NATS_CA" placeholder:"FILE" help:"Require TLS, and trust these certificates in place of the system's."`
	TLSCert      string `name:"tls-cert" env:"FLEET_TLS_CERT,NATS_CERT" placeholder:"FILE" help:"A client certificate, for a server that asks for one."`
	TLSKey       string `name:"tls-key" env:"FLEET_TLS_KEY,NATS_KEY" placeholder:"FILE" help:"Its private key."`
}

// GivenCredential returns the first flag on the command line that says how to get into a NATS
// server, or "".
func GivenCredential(parsed *kong.Context) string {
	for _, flag := range []string{"user", "password", "password-file", "creds", "tls-ca", "tls-cert", "tls-key"} {
		if Given(parsed, flag) {
			return "--" + flag
		}
	}
	return ""
}

// Options returns the options for a connection with the given name. A wrong file fails at once, and
// is not hidden by a connection that keeps retrying.
func (s Server) Options(name string) ([]nats.Option, error) {
	opts := []nats.Option{nats.Name(name)}
	password, err := s.password()
	switch {
	case err != nil:
		return nil, err
	case s.User != "":
		opts = append(opts, nats.UserInfo(s.User, password))
	case password != "":
		return nil, errors.New("a password needs --user (or FLEET_USER)")
	}
	if s.Creds != "" {
		creds, err := os.ReadFile(s.Creds)
		if err == nil {
			_, err = nkeys.ParseDecoratedNKey(creds)
		}
		if err != nil {
			return nil, fmt.Errorf("NATS credentials in %s: %w", s.Creds, err)
		}
		opts = append(opts, nats.UserCredentials(s.Creds))
	}
	if s.TLSCA != "" {
		opts = append(opts, nats.RootCAs(s.TLSCA))
	}
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	if s.TLSCert != "" {
		opts = append(opts, nats.ClientCert(s.TLSCert, s.TLSKey))
	}
	return opts, nil
}

// password prefers the file, so that it can be named in a shell that has exported another password.
func (s Server) password() (string, error) {
	if s.PasswordFile == "" {
		return s.Password, nil
	}
	data, err := os.ReadFile(s.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("--password-file: %w", err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), nil
}
