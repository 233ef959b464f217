// Package observability checks compose.yaml and deploy/ with Docker Compose and Prometheus.
package observability

import (
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// systemPath has unshare and mount.
const systemPath = "/usr/bin:/bin"

// A project is compose.yaml as Docker Compose resolves it.
type project struct {
	Services map[string]struct {
		Command     []string           `json:"command"`
		Environment map[string]*string `json:"environment"`
		Volumes     []struct {
			Type   string `json:"type"`
			Source string `json:"source"`
			Target string `json:"target"`
		} `json:"volumes"`
		Secrets []struct {
			Source string `json:"source"`
		} `json:"secrets"`
		Ports []struct {
			HostIP string `json:"host_ip"`
		} `json:"ports"`
	} `json:"services"`
	Secrets map[string]struct {
		Environment string `json:"environment"`
	} `json:"secrets"`

	passwords map[string]string
}

func composeConfig(t *testing.T, env ...string) rig.Result {
	args := []string{"--file", rig.Path(t, "compose.yaml"), "--env-file", "/dev/null", "config", "--format", "json"}
	return rig.Command{Path: rig.Tool(t, "docker-compose/bin/docker-compose"), Args: args, Env: env}.Run(t)
}

func loadProject(t *testing.T, env ...string) *project {
	passwords := map[string]string{}
	for _, user := range []string{"OPS", "APP", "WORKER", "METRICS", "GRAFANA"} {
		passwords[user+"_PASSWORD"] = rand.Text()
		env = append(env, user+"_PASSWORD="+passwords[user+"_PASSWORD"])
	}
	config := composeConfig(t, env...)
	check.Equal(t, "Compose's complaints", config.Stderr, "")
	p := rig.Decode[project](t, config.Stdout)
	p.passwords = passwords
	return &p
}

// start stands in for a Docker engine. It runs a service's command with its variables, and with its
// mounts and secrets under a /run of its own. Its volume is the directory that it starts in.
func (p *project) start(t *testing.T, name string, entrypoint ...string) *rig.Process {
	service := p.Services[name]
	var script strings.Builder
	fmt.Fprintf(&script, `mount -t tmpfs none /run; mkdir /run/secrets
		conf=$(readlink -m /etc/resolv.conf); [ -e "$conf" ] || install -D /dev/null "$conf"; mount --bind %q "$conf"
	`, rig.WriteFile(t, "resolv.conf", "nameserver 127.0.0.1\n"))
	for _, v := range service.Volumes {
		if v.Type == "bind" {
			fmt.Fprintf(&script, "mkdir %[2]q; mount --bind -o ro %[1]q %[2]q\n", v.Source, v.Target)
		}
	}
	for _, secret := range service.Secrets {
		fmt.Fprintf(&script, "printf %s > /run/secrets/%s\n", p.passwords[p.Secrets[secret.Source].Environment], secret.Source)
	}
	env := []string{"PATH=" + strings.Join([]string{rig.Path(t, "bin"), rig.Tool(t, "nats-server"), rig.Tool(t, "prometheus/usr/bin"), systemPath}, ":")}
	for variable, value := range service.Environment {
		if value != nil {
			env = append(env, variable+"="+*value)
		}
	}
	t.Setenv("PATH", systemPath)
	unshare, err := exec.LookPath("unshare")
	check.OK(t, err)
	args := append([]string{"--mount", "sh", "-ec", script.String() + `exec "$@"`, name}, entrypoint...)
	return rig.Command{Path: unshare, Args: append(args, service.Command...), Env: env}.Start(t)
}

// serveNames stands in for Docker's DNS, in the tests' own network: each service is at 127.0.0.1.
func (p *project) serveNames(t *testing.T) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:53")
	check.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for packet := make([]byte, 4096); ; {
			n, from, err := conn.ReadFrom(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			m.Response, m.Authoritative = true, true
			question := m.Questions[0]
			if _, known := p.Services[strings.TrimSuffix(question.Name.String(), ".")]; !known {
				m.RCode = dnsmessage.RCodeNameError
			} else if question.Type == dnsmessage.TypeA {
				header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
				m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
			}
			if answer, err := m.Pack(); err == nil {
				_, _ = conn.WriteTo(answer, from) // the asker tries again
			}
		}
	}()
}

func TestComposeNeedsPasswordsAndPublishesOnlyOnLoopback(t *testing.T) {
	check.Contains(t, composeConfig(t).Stderr, "_PASSWORD is missing a value")

	p := loadProject(t)
	for name, service := range p.Services {
		for _, port := range service.Ports {
			check.Equal(t, "the address of "+name, port.HostIP, "127.0.0.1")
		}
	}
	worker := p.Services["worker"]
	check.Equal(t, "ports, which would keep workers from scaling", len(worker.Ports), 0)
	for variable, value := range worker.Environment {
		check.Equal(t, variable+" is the operator's password", value != nil && *value == p.passwords["OPS_PASSWORD"], false)
	}
}

func TestPromtoolAcceptsTheRules(t *testing.T) {
	deploy := rig.Path(t, "deploy/prometheus")
	for _, args := range [][]string{
		{"check", "config", "--syntax-only", filepath.Join(deploy, "prometheus.yml")},
		{"check", "rules", "--lint-fatal", filepath.Join(deploy, "alerts.yml")},
		{"test", "rules", rig.Path(t, "interop/observability/testdata/alerts_test.yml")},
	} {
		check.Equal(t, "the exit code", rig.Command{Path: rig.Tool(t, "prometheus/usr/bin/promtool"), Args: args}.Run(t).Code, 0)
	}
}
