package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
)

// A command is how to start one of the programs. It gets no variables but PATH and those in env.
type command struct {
	dir   string
	env   []string
	stdin string
	args  []string
}

type process struct {
	t              testing.TB
	command        command
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// output can be read while a process writes it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

func start(t testing.TB, c command) *process {
	t.Helper()
	p := &process{t: t, command: c, cmd: exec.Command(filepath.Join(binDir, c.args[0]), c.args[1:]...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = c.dir, append([]string{"PATH=" + os.Getenv("PATH")}, c.env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if c.stdin != "" {
		p.cmd.Stdin = strings.NewReader(c.stdin)
	}
	check.OK(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the tests read the exit code
	}()
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			t.Logf("%v (pid %d):\n%s", c.args, p.cmd.Process.Pid, &p.stderr)
		}
	})
	return p
}

// run starts a program and waits for it.
func run(t testing.TB, c command) (stdout, stderr string, code int) {
	t.Helper()
	p := start(t, c)
	code = p.wait()
	return p.stdout.String(), p.stderr.String(), code
}

func (p *process) signal(sig syscall.Signal) { check.OK(p.t, p.cmd.Process.Signal(sig)) }

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

func (p *process) wait() int {
	receive(p.t, p.command.args[0]+" to exit", p.exited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) checkAlive() {
	select {
	case <-p.exited:
		p.t.Fatalf("%s has exited", p.command.args[0])
	default:
	}
}

func (p *process) again() *process { return start(p.t, p.command) }

func (p *process) awaitLog(text string) {
	eventually(p.t, fmt.Sprintf("%s to log %q", p.command.args[0], text), func() bool { return strings.Contains(p.stderr.String(), text) })
}

var (
	firstPort = 10000 + rand.N(20000)
	portsUsed atomic.Int64
)

// freeAddress keeps below the ports that the system hands out, so that no other connection can take
// one while its process restarts.
func freeAddress() string {
	for {
		addr := fmt.Sprint("127.0.0.1:", firstPort+int(portsUsed.Add(1)))
		if listener, err := net.Listen("tcp", addr); err == nil && listener.Close() == nil {
			return addr
		}
	}
}

// httpGet returns status 0 if nothing answers.
func httpGet(addr, path string) (status int, body string) {
	resp, err := http.Get("http://" + addr + path)
	if err != nil {
		return 0, ""
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

func (p *process) awaitReady(addr string) {
	eventually(p.t, addr+"/readyz", func() bool {
		p.checkAlive()
		status, _ := httpGet(addr, "/readyz")
		return status == http.StatusOK
	})
}

func writeFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
