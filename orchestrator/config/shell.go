package config

import (
	"maps"
	"math"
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
	shell := tools.ShellConfig{Policy: c.shell.policy, Env: env}
	shell.Hide = slices.Concat(shell.Hide, c.privatePaths())
	return tools.BuiltinsWith(shell), nil
}

// privatePaths are the fleet's own files, which may lie in a directory that the shell can read.
func (c *Config) privatePaths() []string {
	if c.dir == "" { // There is no file, and so no agent with a shell.
		return nil
	}
	paths := []string{c.dir, c.agentsAt.file}
	for _, data := range []string{".fleet", ".fleet-solo"} {
		paths = append(paths, data, filepath.Join(c.dir, data))
	}
	for _, name := range []string{"FLEET_DATA", "FLEET_MODEL_CONTRACT", "NATS_CREDS"} {
		if path, _ := c.getenv(name); path != "" {
			paths = append(paths, path)
		}
	}
	for _, dirs := range c.Workspaces() {
		paths = slices.AppendSeq(paths, maps.Values(dirs))
	}
	return paths
}
