package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
)

func TestAResumedRunMeetsItsNewWorkersContractAndTheLedgerShowsIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 0)
	lax := writeFile(t, f.dir, "lax.json", "\ufeff"+strings.ReplaceAll(policyForM1, "\n", "\r\n"))
	strict := writeFile(t, f.dir, "strict.json", strings.Replace(policyForM1, "m1", "m2", 1))
	victim, held := f.addWorker("--model-contract", lax), f.world.hold("a/model1")
	writeFile(t, f.dir, "lax.json", "a policy is read once")
	handle := f.submit("a note", "")
	held.await()
	f.addWorker("--model-contract=" + strict)
	victim.kill()
	check.Equal(t, "the violation", f.await(handle, flow.StatusFailed).Error.Violation, "model-not-allowed")
	check.Equal(t, "steps", f.world.taken(), []string{"a/model0", "a/model1"})

	var ledger []string
	for _, e := range cliJSON[flow.AuditPage](f, "audit", "a").Calls {
		source := flow.UsageSource("none")
		if e.Spend != nil {
			source = e.UsageSource
		}
		ledger = append(ledger, fmt.Sprintf("%s %s %s/%s %d %s %d", e.Purpose, e.Outcome, e.Model, e.ServedModel, e.MaxOutputTokens, source, len(e.Contracts)))
	}
	check.Equal(t, "the ledger", ledger, []string{"main completed m1/m1 64 reported 1", "main lost m1/ 64 estimated 1", "main denied m1/ 64 none 1"})

	stdout, _ := f.cli("audit", "a", "--model-contract", writeFile(t, f.dir, "lax.json", policyForM1))
	check.Contains(t, stdout, "in force for 2 of 3 calls", "allows every call")
	stdout, _, code := run(t, f.command("audit", "a", "--model-contract", strict))
	check.Contains(t, stdout, "in force for 1 of 3 calls", "a-1 breaks it: model-not-allowed", "a-2 breaks it")
	check.Equal(t, "the exit code", code, 1)
}

const twoProviders = `
providers:
  first: {base_url: "%s/v1", api_key_env: FIRST_KEY, headers: {X-Org: first-org}}
  second: {base_url: "%s/v1", api_key_env: SECOND_KEY}
agents:
  main: {model: "first:m", fallbacks: ["second:m"]}
`

func TestAnotherProviderGetsNoRedirectAndNoneOfTheFirstsSecrets(t *testing.T) {
	t.Parallel()
	second := httptest.NewServer(scripted.Handler(func(_ context.Context, call *scripted.Call) {
		call.Say(call.Header.Get("Authorization") + call.Header.Get("X-Org"))
	}))
	t.Cleanup(second.Close)
	for status, want := range map[int]string{http.StatusUnauthorized: "Bearer second-key\n", http.StatusTemporaryRedirect: ""} {
		first := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", second.URL+r.URL.Path)
			w.WriteHeader(status)
		}))
		t.Cleanup(first.Close)
		config := writeFile(t, t.TempDir(), "fleet.yaml", fmt.Sprintf(twoProviders, first.URL, second.URL))
		stdout, _, _ := run(t, command{env: []string{"FIRST_KEY=first-key", "SECOND_KEY=second-key"}, args: []string{"fleet", "run", "--config", config, "Hello"}})
		check.Equal(t, fmt.Sprint("the answer after a ", status), stdout, want)
	}
}
