package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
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

func TestShellPolicy(t *testing.T) {
	dir := t.TempDir()
	policyOf := func(text string) *jail.Policy {
		path := filepath.Join(dir, "fleet.yaml")
		check.OK(t, os.WriteFile(path, []byte(text), 0o600))
		c, err := Load(path, func(name string) (string, bool) { return "/usr/share/" + name, true })
		check.OK(t, err)
		return c.ShellPolicy()
	}
	const agent = "agents: {main: {model: 'ollama:m', %s}}\n"
	for text, want := range map[string]bool{
		fmt.Sprintf(agent, "tools: ['*']"):                                        true,
		fmt.Sprintf(agent, "tools: [grep]"):                                       false,
		fmt.Sprintf(agent, "tools: ['*'], deny_tools: [shell]"):                   false,
		fmt.Sprintf(agent, "tools: [shell]") + "tools: {shell: {command: [ssh]}}": false,
	} {
		check.Equal(t, "a policy for "+text, policyOf(text) != nil, want)
	}

	policy := policyOf(fmt.Sprintf(agent, "tools: [shell]") +
		"auth: {users: {w: {role: worker, password_file: /usr/share/password}}, tls: {cert: /usr/share/cert, key: /usr/share/key}}")
	for _, path := range []string{dir + "/fleet.yaml", dir + "/.fleet", "/usr/share/FLEET_CREDS", "/usr/share/password", "/usr/share/key"} {
		check.Equal(t, path+" is hidden", slices.Contains(policy.Hide, path), true)
	}
	check.Equal(t, "private directories", policy.Private, []string{dir})
}

func TestDataThatTheShellCouldReadIsRefused(t *testing.T) {
	granted := t.TempDir()
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	check.OK(t, os.WriteFile(path, []byte("agents: {main: {model: 'ollama:m', tools: [shell]}}\nshell: {read: [., "+granted+"]}"), 0o600))
	c, err := Load(path, os.LookupEnv)
	check.OK(t, err)
	check.OK(t, c.CheckDataDir(t.TempDir()))
	check.OK(t, c.CheckDataDir(filepath.Join(c.dir, ".fleet")))
	check.Contains(t, fmt.Sprint(c.CheckDataDir(granted+"/data")), "shell.hide")
	c.Hide("", granted+"/data")
	check.OK(t, c.CheckDataDir(granted+"/data"))
}
