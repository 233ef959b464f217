package embedded

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/flowfleet/flowfleet/bus/auth"
	"github.com/flowfleet/flowfleet/flow"
)

// insider is the user of this process's own connections. No name in a config can have a dot.
const insider = "flowfleet.inside"

// Access says who may connect, and how.
type Access struct {
	// With no Credentials, anyone may do anything.
	Credentials []flow.Credential
	// TLS, if set, is required of every connection over the network.
	TLS *tls.Config
	// PrivateMemory means that no sandbox on this host can reach [StagingArea], so that writes may pass through it.
	PrivateMemory bool
}

// A door holds a running server's [Access].
type door struct {
	insiderSecret string
	tls           atomic.Pointer[tls.Config]
	credentials   []flow.Credential
	// opts are a copy, since the server changes its own.
	opts *server.Options
}

// newDoor adds access to the options of a server that has not started.
func newDoor(opts *server.Options, access Access) (_ *door, err error) {
	d := &door{insiderSecret: rand.Text(), credentials: access.Credentials}
	if access.TLS != nil {
		d.tls.Store(access.TLS)
		opts.TLSTimeout = handshakeSeconds
		opts.TLSConfig = &tls.Config{
			ClientAuth:         access.TLS.ClientAuth,
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return d.tls.Load(), nil },
		}
	}
	opts.AuthTimeout = 2 * handshakeSeconds
	d.opts = opts.Clone()
	opts.Users, err = d.users(access.Credentials)
	return d, err
}

// handshakeSeconds is more than the server's own two, which a busy host can miss.
const handshakeSeconds = 5

// users reads the very text that an outside server is given, so that the two cannot differ.
func (d *door) users(credentials []flow.Credential) ([]*server.User, error) {
	if len(credentials) == 0 {
		return nil, nil
	}
	authorization, err := auth.Authorize(append(slices.Clip(credentials), flow.Credential{Name: insider, Role: flow.RoleOperator, Secret: d.insiderSecret}))
	if err != nil {
		return nil, err
	}
	var parsed server.Options
	if err := parsed.ProcessConfigString(authorization.Config()); err != nil {
		return nil, fmt.Errorf("configure the users of NATS: %w", err)
	}
	return parsed.Users, nil
}

// Reload checks a new access, and returns the function that puts it in force. Connections whose
// credentials are gone are then closed, and the others get their new rights. One reload must be
// applied or dropped before the next.
func (s *Server) Reload(access Access) (apply func() error, err error) {
	d := s.door
	switch {
	case (access.TLS == nil) != (d.tls.Load() == nil):
		return nil, errors.New("turning TLS on or off needs a restart")
	case len(access.Credentials) == 0 && len(d.credentials) > 0:
		return nil, errors.New("removing the last user would let everyone in, and needs a restart")
	}
	opts := d.opts.Clone()
	if opts.Users, err = d.users(access.Credentials); err != nil {
		return nil, err
	}
	return func() error {
		// A reload makes the server forget which tool calls may still be answered, so it is not done idly.
		if !slices.Equal(access.Credentials, d.credentials) {
			if err := s.nats.ReloadOptions(opts); err != nil {
				return fmt.Errorf("reload NATS: %w", err)
			}
		}
		d.credentials = access.Credentials
		d.tls.Store(access.TLS)
		s.staging.allow(access.PrivateMemory)
		return nil
	}, nil
}
