package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/flowfleet/flowfleet/harness/sandbox/jail"
	"github.com/flowfleet/flowfleet/internal/check"
)

func TestShellSection(t *testing.T) {
	dir := t.TempDir()
	load := func(section string) (*Config, error) {
		path := filepath.Join(dir, "fleet.yaml")
		check.OK(t, os.WriteFile(path, []byte("shell: "+section), 0o600))
		return Load(path, os.LookupEnv)
	}
	c, err := load("{sandbox: off, read: [/opt], write: [cache], hide: [/opt/keys], tcp_ports: [443], memory_mb: 64, env: {A: b}}")
	check.OK(t, err)
	check.Equal(t, "policy", c.shell.policy, jail.Policy{
		Off: true, Read: []string{"/opt"}, Write: []string{dir + "/cache"}, Hide: []string{"/opt/keys"}, TCPPorts: []uint16{443}, MemoryBytes: 64 << 20,
	})
	for section, want := range map[string]string{
		"{sandbox: false}":     "must be one of landlock, off",
		"{tcp_ports: [65536]}": "must be a port",
		"{memory_mb: 0}":       "must be a whole number",
	} {
		_, err := load(section)
		check.Contains(t, fmt.Sprint(err), want)
	}
}
