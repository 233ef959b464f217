// Package mcp offers the tools of a Model Context Protocol server, over stdio or streamable HTTP.
package mcp

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/flowfleet/flowfleet/harness/tools"
)

// DefaultStartTimeout is how long a server has to start and list its tools, unless told otherwise.
const DefaultStartTimeout = 20 * time.Second

// maxMessageBytes bounds one message from a server, which may hold a result twice over.
const maxMessageBytes = 80 << 20

// A Config describes a server, by either Argv or URL.
type Config struct {
	// Name and _ come before the name of each of its tools.
	Name string

	// Argv, Dir and Env are as for [tools.StartProgram].
	Argv []string
	Dir  string
	Env  map[string]string

	URL     string
	Headers map[string]string

	// TrustAnnotations lets a call be made again after a crash, on the server's word that its tool
	// is read-only or idempotent.
	TrustAnnotations bool
	// Timeout is for a call, and defaults to [tools.DefaultTimeout].
	Timeout      time.Duration
	StartTimeout time.Duration

	// Adjust changes the tools that it names, by either of their [tools.Names].
	Adjust map[string]func(*tools.Tool)
	// Expect names tools whose absence is to be reported, such as those that an agent is denied.
	Expect []string
}

// redacted returns err's text without the values that may be keys. A short value is more likely a
// word that the error needs.
func (cfg *Config) redacted(err error) error {
	const minSecretBytes = 8
	secrets := slices.Collect(maps.Values(cfg.Env))
	for _, value := range cfg.Headers {
		secrets = append(secrets, strings.Fields(value)...)
	}
	if u, err := url.Parse(cfg.URL); err == nil {
		password, _ := u.User.Password()
		secrets = slices.Concat(secrets, []string{password, u.User.Username(), u.RawQuery}, strings.Split(u.EscapedPath(), "/"))
		secrets = slices.Concat(secrets, slices.Concat(slices.Collect(maps.Values(u.Query()))...))
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	text := err.Error()
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return errors.New(text)
}
