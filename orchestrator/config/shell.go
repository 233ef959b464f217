package config

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/flowfleet/flowfleet/harness/sandbox/jail"
	"github.com/flowfleet/flowfleet/harness/tools"
)

// shellSection is what the shell tool is granted, with its environment not yet expanded.
type shellSection struct {
	policy jail.Policy
	env    map[string]template
}

func (c *Config) readShell(v value) error {
	policy := &c.shell.policy
	return v.decode(keys{
		"sandbox":   into(&policy.Off, oneOf(map[string]bool{"landlock": false, "off": true})),
		"read":      into(&policy.Read, listOf(c.path)),
		"write":     into(&policy.Write, listOf(c.path)),
		"hide":      into(&policy.Hide, listOf(c.path)),
		"tcp_ports": into(&policy.TCPPorts, listOf(value.tcpPort)),
		"memory_mb": into(&policy.MemoryBytes, value.mebibytes),
		"env":       into(&c.shell.env, mapOf(checkEnvName, value.template)),
	})
}

func (v value) tcpPort() (uint16, error) {
	port, err := v.limit()
	if err != nil || port > math.MaxUint16 {
		return 0, v.errorf("must be a port from 1 to %d", math.MaxUint16)
	}
	return uint16(port), nil
}

func (v value) mebibytes() (int64, error) {
	n, err := v.limit()
	return int64(n) << 20, err
}

func (c *Config) builtins() ([]tools.Tool, error) {
	env, err := expandAll(c.shell.env, c.getenv)
	if err != nil {
		return nil, err
	}
	return tools.BuiltinsWith(tools.ShellConfig{Policy: c.shellPolicy(), Env: env}), nil
}

// Hide keeps from the shell the paths that flags name, if they name any. It must come before [Config.Tools].
func (c *Config) Hide(paths ...string) {
	for _, path := range paths {
		if path != "" {
			c.shell.policy.Hide = append(c.shell.policy.Hide, path)
		}
	}
}

// CheckDataDir makes a coordinator's data directory, and refuses one that the shell of a worker on
// the same machine could read: that worker has only this file to go by.
func (c *Config) CheckDataDir(dir string) error {
	policy := c.ShellPolicy()
	if policy == nil || policy.Off {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data directory: %w", err)
	}
	policy.Hide = slices.Concat(c.shell.policy.Hide, []string{filepath.Join(c.dir, ".fleet")})
	if policy.Reaches(dir) {
		return fmt.Errorf("the tool shell could read the data directory %s; move it, or list it under shell.hide in %s", dir, c.agentsAt.file)
	}
	return nil
}

// ShellPolicy returns what confines the model's commands, or nil if no agent may use shell.
func (c *Config) ShellPolicy() *jail.Policy {
	const name = "shell"
	if slices.ContainsFunc(c.commands, func(cmd command) bool { return cmd.Name == name }) {
		return nil
	}
	for _, agent := range c.Registry.Agents {
		if selection := (tools.Selection{Allow: agent.Tools, Deny: agent.DenyTools}); selection.Admits(name) {
			return new(c.shellPolicy())
		}
	}
	return nil
}

// shellPolicy also hides the fleet's own files, which may lie in a directory that the shell can read.
func (c *Config) shellPolicy() jail.Policy {
	policy := c.shell.policy
	if c.dir == "" { // There is no file, and so no agent with a shell.
		return policy
	}
	policy.Hide = slices.Concat(policy.Hide, c.privateFiles())
	policy.Private = []string{c.dir}
	for _, dirs := range c.Workspaces() {
		policy.Private = slices.AppendSeq(policy.Private, maps.Values(dirs))
	}
	return policy
}

// privateVariables name the fleet's data, policy and credentials.
var privateVariables = []string{
	"FLEET_DATA", "FLEET_MODEL_CONTRACT", "FLEET_CREDS", "NATS_CREDS", "FLEET_PASSWORD_FILE", "FLEET_TLS_KEY", "NATS_KEY",
}

func (c *Config) privateFiles() []string {
	paths := []string{c.agentsAt.file}
	for _, data := range []string{".fleet", ".fleet-solo"} {
		paths = append(paths, data, filepath.Join(c.dir, data))
	}
	for _, name := range privateVariables {
		if path, _ := c.getenv(name); path != "" {
			paths = append(paths, path)
		}
	}
	for _, user := range c.auth.users {
		if user.passwordFile != nil {
			paths = append(paths, user.passwordFile.name)
		}
	}
	if c.auth.tls != nil {
		paths = append(paths, c.auth.tls.key)
	}
	return paths
}
