package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
)

const policyForM1 = `{"allowedModels": [{"provider": "world", "id": "m1"}], "allowedProviders": ["world"],
"allowedAuthOrigins": ["world"], "thinking": false, "maxOutputTokens": 64}`

func TestBadStartsExitBeforeConnecting(t *testing.T) {
	t.Parallel()
	dir, nowhere := t.TempDir(), freeAddress()
	writeFile(t, dir, "fleet.yaml", "agents:\n  main: {model: 'ollama:m'}\n")
	writeFile(t, dir, "typo.yaml", "agents:\n  main:\n    mode: ollama:m\n")
	writeFile(t, dir, "good.json", policyForM1)
	writeFile(t, dir, "bad.json", strings.Replace(policyForM1, "thinking", "thonking", 1))
	for line, cause := range map[string]string{
		"coordinator --config typo.yaml":                               "typo.yaml:3: agents.main.mode",
		"worker --config typo.yaml":                                    "typo.yaml:3: agents.main.mode",
		"fleet check --config typo.yaml":                               "typo.yaml:3: agents.main.mode",
		"coordinator --config absent.yaml":                             "absent.yaml",
		"coordinator --listen 0.0.0.0:4222":                            "loopback",
		"coordinator --listen :4222":                                   "loopback",
		"coordinator --http 0.0.0.0:8420":                              "loopback",
		"coordinator --replicas 3":                                     "cluster",
		"worker --slots 0":                                             "--slots",
		"worker --nats nats://u:p%w@127.0.0.1:1":                       "percent-encoded",
		"worker --creds fleet.yaml":                                    "credentials",
		"worker --pool a.b":                                            "pool",
		"worker --creds absent.creds":                                  "absent.creds",
		"worker --model-contract bad.json":                             "bad.json:1: thinking",
		"worker --model-contract=":                                     "--model-contract",
		"worker --model-contract good.json --model-contract=good.json": "more than once",
		"FLEET_MODEL_CONTRACT= worker":                                 "--model-contract",
		"FLEET_MODEL_CONTRACT=bad.json worker":                         "thonking",
		"FLEET_CONFIG=typo.yaml coordinator":                           "typo.yaml:3",
	} {
		c := command{dir: dir, args: strings.Fields(line)}
		if strings.Contains(c.args[0], "=") {
			c.env, c.args = []string{c.args[0]}, c.args[1:]
		}
		if c.args[0] == "worker" {
			c.env = append(c.env, "NATS_URL="+nowhere)
		}
		_, stderr, code := run(t, c)
		check.Contains(t, stderr, cause)
		check.Equal(t, "the exit code of "+line, code, 1)
	}
}

func TestAWorkerMayStartFirstAndTakesItsSettingsFromVariables(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	f.coordinator.kill()
	check.OK(t, os.RemoveAll(filepath.Join(f.dir, ".fleet")))
	probes, policy := freeAddress(), writeFile(t, f.dir, "policy.json", policyForM1)
	worker := start(t, command{dir: f.dir, args: []string{"worker"}, env: []string{
		"NATS_URL=" + f.url, "FLEET_HTTP=" + probes, "FLEET_SLOTS=7", "FLEET_MODEL_CONTRACT=" + policy,
	}})
	eventually(t, "the worker's /healthz", func() bool {
		status, _ := httpGet(probes, "/healthz")
		return status == http.StatusOK
	})
	status, _ := httpGet(probes, "/readyz")
	check.Equal(t, "/readyz with no NATS", status, http.StatusServiceUnavailable)

	f.restartCoordinator()
	worker.awaitReady(probes)
	f.awaitWorker(worker)
	f.await(f.submit("a", ""), flow.StatusCompleted)
	greedy := request("b", "")
	greedy.MaxOutputTokens = new(65)
	denied, err := f.Run(f.ctx, greedy)
	check.OK(t, err)
	check.Equal(t, "the violation", denied.Error.Violation, "output-limit-exceeded")
	check.Equal(t, "steps", f.world.taken(), []string{"a/model0"})

	eventually(t, "the worker's metrics", func() bool {
		_, metrics := httpGet(probes, "/metrics")
		return strings.Contains(metrics, `flowfleet_slots{pool="default",state="free"} 7`) &&
			strings.Contains(metrics, `flowfleet_runs_ended_total{reason="completed",status="completed",tenant="default"} 1`)
	})
	_, metrics := httpGet(f.http, "/metrics")
	check.Contains(t, metrics, `flowfleet_runs_accepted_total{tenant="default"} 2`)
}

func TestTheDataDirectoryIsPrivateAndHasOneOwner(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	info, err := os.Stat(filepath.Join(f.dir, ".fleet"))
	check.OK(t, err)
	check.Equal(t, "the mode", info.Mode().Perm(), 0o700)
	ignored, err := os.ReadFile(filepath.Join(f.dir, ".fleet", ".gitignore"))
	check.OK(t, err)
	check.Equal(t, ".gitignore", string(ignored), "*\n")

	for cause, args := range map[string][]string{
		"in use by another process": {"coordinator", "--listen", freeAddress()},
		"address already in use":    {"coordinator", "--listen", f.url, "--data", "other"},
	} {
		_, stderr, code := run(t, command{dir: f.dir, args: args})
		check.Contains(t, stderr, cause)
		check.Equal(t, "the exit code", code, 1)
	}
}
