package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

const guardedConfig = `
providers:
  world: {base_url: "%s/v1"}
agents:
  main: {model: "world:m1", tools: [shop_*]}
  private: {model: "world:m1"}
tenants:
  acme: {agents: [main]}
  rival: {}
auth:
  users:
    acme: {role: tenant, tenant: acme, password_file: acme.txt}
    ada: {role: approver, tenant: acme, password_file: ada.txt}
    rival: {role: tenant, tenant: rival, password_file: rival.txt}
    worker: {role: worker, password_file: worker.txt}
    ops:
      role: operator
      password: ${OPS_PASSWORD}
`

const secretPrefix = "the-secret-of-"

func password(user string) string { return secretPrefix + user }

// newGuardedFleet returns a fleet with credentials, which is yet to be started.
func newGuardedFleet(t *testing.T, moreAuth string) *fleet {
	t.Helper()
	f := &fleet{
		t: t, ctx: testContext(t), dir: t.TempDir(), world: newWorld(t), url: freeAddress(), http: freeAddress(),
		env: []string{"OPS_PASSWORD=" + password("ops")},
	}
	writeFile(t, f.dir, "fleet.yaml", fmt.Sprintf(guardedConfig, f.world.url)+moreAuth)
	for _, user := range []string{"acme", "ada", "rival", "worker"} {
		writeFile(t, f.dir, user+".txt", password(user)+"\r\n")
	}
	return f
}

func (f *fleet) configWithoutAuth() string {
	config, _, _ := strings.Cut(fmt.Sprintf(guardedConfig, f.world.url), "auth:")
	return config
}

func (f *fleet) urlOf(user string) string {
	return "nats://" + user + ":" + password(user) + "@" + f.url
}

func (f *fleet) connectAs(user string) *nats.Conn {
	f.t.Helper()
	nc, err := client.Dial(f.urlOf(user), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	check.OK(f.t, err)
	f.t.Cleanup(nc.Close)
	return nc
}

func (f *fleet) clientOf(nc *nats.Conn, tenant string) *client.Client {
	f.t.Helper()
	c, err := client.New(nc, client.Options{Tenant: tenant})
	check.OK(f.t, err)
	return c
}

// failsWith runs a program on a host that has the config and no secret but those in args.
func (f *fleet) failsWith(cause string, args ...string) {
	f.t.Helper()
	_, stderr, code := run(f.t, command{dir: f.dir, args: args})
	check.Contains(f.t, stderr, cause)
	check.Equal(f.t, fmt.Sprint("the exit code of ", args), code, 1)
	checkNoSecret(f.t, stderr)
}

func checkNoSecret(t check.T, text string) {
	t.Helper()
	if strings.Contains(text, secretPrefix) {
		t.Fatalf("a password was printed:\n%s", text)
	}
}

func TestWrongCredentialsFailWithTheirCause(t *testing.T) {
	t.Parallel()
	f := newGuardedFleet(t, "")
	f.coordinator = f.start("coordinator", "--listen", f.url, "--http", f.http)
	f.coordinator.awaitReady(f.http)

	writeFile(t, f.dir, "open.yaml", f.configWithoutAuth())
	wrong := "nats://worker:" + password("nobody") + "@" + f.url
	f.failsWith("password is missing or wrong", "worker", "--nats", wrong)
	f.failsWith("password is missing or wrong", "fleet", "ls", "--nats", wrong)
	f.failsWith("password is missing or wrong", "fleet", "ls", "--nats", f.url)
	f.failsWith("percent-encoded", "worker", "--nats", "nats://worker:1/"+password("worker")+"@"+f.url)
	f.failsWith("a worker needs the role worker", "worker", "--nats", f.urlOf("acme"))
	f.failsWith("a coordinator the role operator", "coordinator", "--config", "open.yaml", "--nats", f.urlOf("acme"), "--http", freeAddress())
	f.failsWith("may not act for the tenant default", "fleet", "ls", "--nats", f.urlOf("acme"))
	f.failsWith("may not publish to fleet.api.acme.submit", "fleet", "submit", "hi", "--tenant", "acme", "--nats", f.urlOf("ada"))
	f.failsWith("auth.users.ops.password: the environment variable OPS_PASSWORD is not set", "coordinator", "--listen", freeAddress())
	checkNoSecret(t, f.coordinator.stderr.String())
}

func TestSIGHUPChangesCredentialsWhollyOrNotAtAll(t *testing.T) {
	t.Parallel()
	f := newGuardedFleet(t, "")
	f.coordinator = f.start("coordinator", "--listen", f.url, "--http", f.http)
	f.coordinator.awaitReady(f.http)
	acmeConn := f.connectAs("acme")
	acme, rival := f.clientOf(acmeConn, "acme"), f.clientOf(f.connectAs("rival"), "rival")
	list := func(c *client.Client) error {
		_, err := c.List(f.ctx, flow.ListQuery{})
		return err
	}

	writeFile(t, f.dir, "acme.txt", password("acme-anew"))
	writeFile(t, f.dir, "rival.txt", "short")
	f.coordinator.signal(syscall.SIGHUP)
	f.coordinator.awaitLog("auth.users.rival.password_file")
	check.OK(t, list(acme))

	writeFile(t, f.dir, "rival.txt", password("rival"))
	f.coordinator.signal(syscall.SIGHUP)
	eventually(t, "the old password's connection to end", acmeConn.IsClosed)
	check.Contains(t, fmt.Sprint(list(acme)), "password is missing or wrong")
	check.OK(t, list(rival))
	_, _, code := run(t, command{dir: f.dir, args: []string{"fleet", "ls", "--nats", f.url, "--tenant", "acme", "--user", "acme", "--password-file", "acme.txt"}})
	check.Equal(t, "the exit code with the new password", code, 0)

	writeFile(t, f.dir, "fleet.yaml", f.configWithoutAuth())
	f.coordinator.signal(syscall.SIGHUP)
	f.coordinator.awaitLog("would let everyone in")
	f.failsWith("password is missing or wrong", "fleet", "ls", "--nats", f.url)
	checkNoSecret(t, f.coordinator.stderr.String())
}

func TestDevWithTLSAndClientCertificates(t *testing.T) {
	t.Parallel()
	f := newGuardedFleet(t, "  tls: {cert: server.pem, key: server.key, client_ca: client.pem}\n")
	writeCertificate(t, f.dir, "server")
	writeCertificate(t, f.dir, "client")
	f.start("fleet", "dev", "--listen", f.url, "--http", f.http).awaitLog("The fleet is up")

	stdout, stderr, code := run(t, command{dir: f.dir, args: []string{"fleet", "run", "a", "--tenant", "acme", "--json"}, env: []string{
		"NATS_URL=" + f.url, "NATS_USER=acme", "NATS_PASSWORD=" + password("acme"), "NATS_CA=server.pem", "NATS_CERT=client.pem", "NATS_KEY=client.key",
	}})
	check.Equal(t, "the exit code, with "+stderr, code, 0)
	check.Contains(t, stdout, `"completed"`)

	f.failsWith("certificate", "worker", "--nats", f.urlOf("worker"), "--tls-ca", "client.pem")
	if nc, err := client.Dial(f.urlOf("acme"), nats.RootCAs(filepath.Join(f.dir, "server.pem"))); err == nil {
		nc.Close()
		t.Fatal("a client with no certificate got in")
	}
}

// writeCertificate writes name.pem, which signs itself, and name.key.
func writeCertificate(t *testing.T, dir, name string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check.OK(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = name
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check.OK(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check.OK(t, err)
	writeFile(t, dir, name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	writeFile(t, dir, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}
