package config

import (
	"crypto/tls"

	"github.com/flowfleet/flowfleet/flow"
)

type authSection struct{}

func (c *Config) readAuth(v value) error { return v.errorf("not supported by this version") }

// checkAuth runs once the whole file has been read.
func (c *Config) checkAuth() error { return nil }

// Credentials returns the users of the fleet.
func (c *Config) Credentials() ([]flow.Credential, error) { return nil, nil }

// TLS returns the servers' certificate, or nil.
func (c *Config) TLS() (*tls.Config, error) { return nil, nil }
