package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
)

func TestCheckSaysWhatIsWrongAndCallsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	provider := httptest.NewServer(scripted.Handler(func(_ context.Context, call *scripted.Call) {
		if calls.Add(1); call.Model == "absent" {
			call.Fail(http.StatusNotFound, "model_not_found", "no such model")
		} else {
			call.Say("Yes")
		}
	}))
	t.Cleanup(provider.Close)
	dir := t.TempDir()
	writeFile(t, dir, "policy.json", policyForM1)
	for _, c := range []struct {
		provider, model, flags, want string
		code                         int
		calls                        int64
	}{
		{"", "m1", "--model-contract policy.json", "provider world: ok", 0, 0},
		{"", "m1", "--call", "a call to world:m1: ok", 0, 1},
		{"", "absent", "--call", `has no model "absent"`, 1, 1},
		{"", "m2", "--call --model-contract policy.json", `contracts of agent main: model "world:m2" is not`, 1, 0},
		{", api_key_env: UNSET_KEY", "m1", "--call", "set UNSET_KEY", 1, 0},
	} {
		writeFile(t, dir, "fleet.yaml", fmt.Sprintf("providers: {world: {base_url: '%s/v1'%s}}\nagents: {main: {model: 'world:%s'}}", provider.URL, c.provider, c.model))
		calls.Store(0)
		stdout, _, code := run(t, command{dir: dir, args: strings.Fields("fleet check " + c.flags)})
		check.Contains(t, stdout, c.want)
		check.Equal(t, "the exit code", code, c.code)
		check.Equal(t, "calls", calls.Load(), c.calls)
	}
}

func TestAnAgentThatNeedsMoreThanItsRuntimeIsRefusedAtStartUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "fleet.yaml", "providers: {codex: {command: [./absent]}}\nagents:\n  main: {model: 'codex:m', tools: [note, grep]}\n")
	_, stderr, code := run(t, command{dir: dir, args: []string{"worker", "--nats", freeAddress()}})
	check.Contains(t, stderr, "fleet.yaml:3: agents.main: codex:m cannot choose among tools")
	check.Equal(t, "the exit code", code, 1)
}
