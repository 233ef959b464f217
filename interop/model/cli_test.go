package model_test

import (
	"strings"
	"testing"

	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func fleetCLI(t *testing.T, env []string, args ...string) rig.Result {
	t.Helper()
	return rig.Command{Path: rig.Path(t, "bin/fleet"), Args: args, Env: env}.Run(t)
}

// With no config there is no output limit, so a grammar sees to it that the model finishes.
var yesOrNo = []string{"--grammar", `root ::= "Yes." | "No."`}

func wantYesOrNo(t *testing.T, result rig.Result) {
	t.Helper()
	if result.Code != 0 || result.Stdout != "Yes.\n" && result.Stdout != "No.\n" {
		t.Errorf("got %+v, want the answer alone on stdout", result)
	}
}

func TestRunWithOpenAIBaseURL(t *testing.T) {
	baseURL := "OPENAI_BASE_URL=http://" + startServer(t, append(yesOrNo, "--api-key", "dummy")...) + "/v1"
	args := []string{"run", "--model", "openai:" + modelName, "Is Paris in France?"}

	wantYesOrNo(t, fleetCLI(t, []string{baseURL, "OPENAI_API_KEY=dummy"}, args...))

	refused := fleetCLI(t, []string{baseURL, "OPENAI_API_KEY=wrong"}, args...)
	if refused.Code == 0 || !strings.Contains(refused.Stderr, "OPENAI_API_KEY") {
		t.Errorf("with the wrong key got %+v, want a failure that names its variable", refused)
	}
}

func TestRunWithOllamaHost(t *testing.T) {
	addr := startServer(t, yesOrNo...)
	for _, host := range []string{addr, "http://" + addr} { // Ollama takes either
		wantYesOrNo(t, fleetCLI(t, []string{"OLLAMA_HOST=" + host}, "run", "--model", "ollama:"+modelName, "Is Paris in France?"))
	}
}

func TestCheck(t *testing.T) {
	addr := startServer(t)
	for _, test := range []struct {
		name, addr, model string
		ok                bool
	}{
		{"the listed model", addr, modelName, true},
		{"another name, which llama.cpp answers to as well", addr, "another", true},
		{"no server", rig.FreeAddr(t), modelName, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := fleetCLI(t, nil, "check", "--config", rig.WriteFile(t, "fleet.yaml", config(test.addr, test.model)))
			if (got.Code == 0) != test.ok || strings.Contains(got.Stdout, "provider llama: ok") != test.ok {
				t.Errorf("got %+v, want ok to be %t", got, test.ok)
			}
		})
	}
}
