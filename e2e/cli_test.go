package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

func (f *fleet) command(args ...string) command {
	return command{dir: f.dir, env: []string{"FLEET_NATS=", "NATS_URL=" + f.url}, args: append([]string{"fleet"}, args...)}
}

// cli runs a fleet command that must succeed.
func (f *fleet) cli(args ...string) (stdout, stderr string) {
	f.t.Helper()
	stdout, stderr, code := run(f.t, f.command(args...))
	check.Equal(f.t, "the exit code after "+stderr, code, 0)
	return stdout, stderr
}

func cliJSON[T any](f *fleet, args ...string) (value T) {
	f.t.Helper()
	stdout, _ := f.cli(append(args, "--json")...)
	check.OK(f.t, json.Unmarshal([]byte(stdout), &value))
	return value
}

func TestCommandsOnAFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	stdout, _ := f.cli("submit", "--run-id", "q", "q")
	check.Equal(t, "submit", stdout, "q\n")
	check.Equal(t, "get", cliJSON[flow.RunStatus](f, "get", "q").Status, flow.StatusQueued)
	check.Equal(t, "cancel", cliJSON[flow.RunStatus](f, "cancel", "q").Status, flow.StatusCancelled)
	_, _, code := run(t, f.command("watch", "q"))
	check.Equal(t, "the exit code of watching a cancelled run", code, 1)

	worker := f.addWorker()
	check.Equal(t, "workers", cliJSON[flow.WorkerList](f, "workers").Workers[0].PID, worker.cmd.Process.Pid)
	stdout, stderr := f.cli("run", "--session", "s\x1b[2J", "--run-id", "a", "a\x1b[2J note")
	check.Equal(t, "the answer", stdout, "done a\ufffd[2J\n")
	check.Contains(t, stderr, "→ note", "run a completed")

	piped := f.command("run", "--json", "--session", "s\x1b[2J", "b")
	piped.stdin = "\ufeffcharge\r\n"
	stdout, _, _ = run(t, piped)
	check.Contains(t, stdout, `"final_text":"done b"`, `"name":"charge"`)

	for _, args := range [][]string{{"watch", "a"}, {"get", "--run-id", "a"}, {"ls"}, {"transcript", "a"}} {
		stdout, stderr := f.cli(args...)
		check.Contains(t, stdout, "\ufffd[2J")
		check.Equal(t, args[0]+" prints an escape", strings.Contains(stdout+stderr, "\x1b"), false)
	}
	check.Equal(t, "get --json", cliJSON[flow.Outcome](f, "get", "a").FinalText, "done a\x1b[2J")
	check.Equal(t, "ls --limit", len(cliJSON[flow.ListPage](f, "ls", "--limit", "2").Runs), 2)
	check.Equal(t, "transcript", len(cliJSON[flow.TranscriptPage](f, "transcript", "--session", "s\x1b[2J").Messages), 8)
	stdout, _ = f.cli("watch", "--json", "a")
	check.Contains(t, stdout, `{"type":"started"`, "\n"+`{"type":"complete"`)

	stdout, stderr, code = run(t, f.command("get", "nothing", "--json"))
	check.Contains(t, stdout, `{"error":{"code":"unknown_run"`)
	check.Contains(t, stderr, "unknown_run")
	check.Equal(t, "the exit code", code, 1)
}

func TestRunStreamsAndCancelsOnInterrupt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.addWorker()
	held := f.world.hold("a/model0")
	p := start(t, f.command("run", "--run-id", "a", "a"))
	eventually(t, "the first words", func() bool { return p.stdout.String() == "done " })
	p.signal(syscall.SIGINT)
	check.Equal(t, "the exit code", p.wait(), 1)
	held.awaitAbandoned()
	f.await(f.Handle("a"), flow.StatusCancelled)
}

func TestRunPrintsAnAnswerOnceAcrossATakeover(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	victim := f.addWorker()
	f.world.hold("a/model0")
	p := start(t, f.command("run", "a"))
	eventually(t, "the first words", func() bool { return p.stdout.String() == "done " })
	f.addWorker()
	victim.kill()
	check.Equal(t, "the exit code", p.wait(), 0)
	check.Equal(t, "the answer", p.stdout.String(), "done a\n")
}

func TestInitCheckAndDev(t *testing.T) {
	t.Parallel()
	dir, w, listen, probes := t.TempDir(), newWorld(t), freeAddress(), freeAddress()
	fleet := func(host string, args ...string) command {
		return command{dir: dir, env: []string{"OLLAMA_HOST=" + host}, args: append([]string{"fleet"}, args...)}
	}
	_, _, code := run(t, fleet(w.url, "init"))
	check.Equal(t, "init", code, 0)
	_, stderr, code := run(t, fleet(w.url, "init"))
	check.Contains(t, stderr, "exists already")
	check.Equal(t, "a second init", code, 1)

	stdout, _, code := run(t, fleet(freeAddress(), "check"))
	check.Contains(t, stdout, "config fleet.yaml: ok", "ollama serve")
	check.Equal(t, "check with no provider", code, 1)
	_, _, code = run(t, fleet(freeAddress(), "check", "--offline"))
	check.Equal(t, "check --offline", code, 0)

	dev := start(t, fleet(w.url, "dev", "--listen", listen, "--http", probes))
	dev.awaitReady(probes)
	stdout, _, _ = run(t, fleet("", "run", "--nats", listen, "a note"))
	check.Equal(t, "the answer", stdout, "done a\n")
	dev.signal(syscall.SIGINT)
	check.Equal(t, "dev's exit code", dev.wait(), 0)
}

func TestDemo(t *testing.T) {
	t.Parallel()
	stdout, stderr, code := run(t, command{dir: t.TempDir(), args: []string{"fleet", "demo"}})
	check.Equal(t, "the exit code after "+stderr, code, 0)
	check.Contains(t, stdout, "is a script", "desk lamp", "kill -9", "takes over", "No finished step was repeated",
		"model-not-allowed", "received 0 calls", "run --model ollama:")
}

func TestRunCancelsWhenItsOutputIsLost(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.addWorker()
	held := f.world.hold("a/model0")
	reader, writer, err := os.Pipe()
	check.OK(t, errors.Join(err, reader.Close()))
	cmd := exec.CommandContext(f.ctx, filepath.Join(binDir, "fleet"), "run", "--nats", f.url, "--run-id", "a", "a")
	cmd.Env, cmd.Stdout = []string{}, writer
	_ = cmd.Run()
	check.OK(t, writer.Close())
	check.Equal(t, "the exit code", cmd.ProcessState.ExitCode(), 1)
	held.awaitAbandoned()
	f.await(f.Handle("a"), flow.StatusCancelled)
}
