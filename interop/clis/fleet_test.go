package clis_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func TestFleetRun(t *testing.T) {
	each(t, all, func(t *testing.T, p program) {
		provider := startProvider(t, say("Hello from the provider."))
		cfg := p.config(t, provider.url)
		entry, err := json.Marshal(struct {
			API     string            `json:"api"`
			Command []string          `json:"command"`
			Env     map[string]string `json:"env"`
		}{p.api, cfg.Command, cfg.Env})
		if err != nil {
			t.Fatal(err)
		}
		config := rig.WriteFile(t, "fleet.yaml",
			fmt.Sprintf("providers:\n  cli: %s\nagents:\n  main: {model: \"cli:%s\", prompt: Be brief.}\n", entry, p.model))

		result := rig.Command{Path: rig.Path(t, "bin/fleet"), Args: []string{"run", "--config", config, "Say hello."}}.Run(t)
		if result.Code != 0 || result.Stdout != "Hello from the provider.\n" {
			t.Errorf("got %+v, want the answer alone on stdout", result)
		}
		if got := provider.received(); !strings.Contains(got, "Be brief.") || !strings.Contains(got, "Say hello.") {
			t.Errorf("the provider got %s", got)
		}
		wantOneRequest(t, provider)
	})
}
