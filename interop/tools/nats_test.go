package tools_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func TestTheExamplesServeTools(t *testing.T) {
	// Node looks for packages beside a script, so the example is linked in beside them.
	dir := t.TempDir()
	for name, target := range map[string]string{"serve.mjs": rig.Path(t, "examples/node/serve-tools.mjs"), "node_modules": rig.Tool(t, "node/node_modules")} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	for name, example := range map[string]rig.Command{
		"python": {Path: rig.Tool(t, "python/bin/python"), Args: []string{rig.Path(t, "examples/python/serve_tools.py")}},
		"node":   {Path: rig.Tool(t, "node/node"), Args: []string{"--preserve-symlinks-main", filepath.Join(dir, "serve.mjs")}},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := rig.StartFleet(t, configWith(t, "tools: [shop_*]", ""))
			example.Env = []string{"NATS_URL=" + fleet.URL}
			service, nc := example.Start(t), fleet.Connect()
			service.Await("serve", func() bool {
				_, err := nc.Request("fleet.tools.default.shop.list", nil, rig.Patience)
				return err == nil
			})

			refund := call(`shop_refund {"order":"A1"}`)
			refund.ToolService = "shop"
			outcome := use(t, fleet, refund, true, "refunded 25 for A1")
			use(t, fleet, refund, false, "no such order")
			if told := regexp.MustCompile(outcome.RunID + ` 00-[0-9a-f]{32}-`); !told.MatchString(service.Stdout()) {
				t.Errorf("the service was not told the run and the trace:\n%s", service.Stdout())
			}
		})
	}
}

func TestAWorkerIsKilledDuringACall(t *testing.T) {
	for idempotent, want := range map[bool]string{false: "outcome unknown", true: "refunded"} {
		t.Run(want, func(t *testing.T) {
			fleet := rig.StartFleet(t, configWith(t, "tools: [refund*]", ""))
			nc, doomed, keys := fleet.Connect(), fleet.Worker, make(chan string, 8)
			_, err := nc.Subscribe("fleet.tools.default.shop.>", func(msg *nats.Msg) {
				if strings.HasSuffix(msg.Subject, ".list") {
					_ = msg.Respond(fmt.Appendf(nil, `{"tools":[{"name":"refund","idempotent":%v}]}`, idempotent))
				} else if keys <- msg.Header.Get("Fleet-Idempotency-Key"); len(keys) > 1 {
					_ = msg.Respond([]byte("refunded"))
				} else {
					doomed.Kill()
					fleet.StartWorker()
				}
			})
			if err = errors.Join(err, nc.Flush()); err != nil {
				t.Fatal(err)
			}
			refund := call("refund {}")
			refund.ToolService = "shop"
			use(t, fleet, refund, idempotent, want)
			if first := <-keys; idempotent && <-keys != first || len(keys) > 0 {
				t.Error("the call was repeated without leave, or with another key")
			}
		})
	}
}
