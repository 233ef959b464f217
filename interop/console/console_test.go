// Package console_test uses the web console in headless Chromium.
package console_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

var screenshots = flag.String("screenshots", "", "the directory in which to keep a picture of each page")

func TestMain(m *testing.M) { rig.Main(m) }

const token = "a-token-for-this-test"

const config = `
providers:
  local:
    api: openai-chat
    base_url: %s/v1
    models:
      large: {price: {input: 15, output: 75}}
      small: {price: {input: 3, output: 15}}
agents:
  main: {model: "local:large", tools: [find_order, refund], subagents: [researcher]}
  researcher: {model: "local:small", description: Looks things up.}
flows:
  nightly: {agent: researcher, pool: batch}
tools:
  find_order: {command: [/bin/sh, -c, "/bin/sleep 0.3; /bin/cat"], description: Find an order., input_schema: {type: object}, claim: shared}
  refund: {command: [/bin/sh, -c, "/bin/sleep 0.4; /bin/cat"], description: Refund an order., input_schema: {type: object}, approval: true}
tenants:
  default: {budget: {usd: 2, per: month}}
auth:
  users:
    ops: {role: operator, password_file: %s}
`

func TestConsole(t *testing.T) {
	provider := httptest.NewServer(scripted.Handler(respond))
	t.Cleanup(provider.Close)
	password := rig.WriteFile(t, "password", token)
	login := []string{"--user", "ops", "--password-file", password}
	fleet := rig.StartFleet(t, fmt.Sprintf(config, provider.URL, password), login...)

	browser := rig.Command{
		Path: rig.Tool(t, "console/node"),
		Args: []string{rig.Path(t, "interop/console/testdata/browse.mjs"), rig.Tool(t, "console/chromium"), fleet.Gateway(), token, cmp.Or(*screenshots, t.TempDir())},
		Env:  []string{"PATH=/usr/bin:/bin"}, // Debian's chromium is a shell script
	}
	browsing := browser.Start(t)
	browsing.Await("ask for a takeover", func() bool { return strings.Contains(browsing.Stdout(), "kill the worker") })
	fleet.Worker.Kill()
	fleet.StartWorker()
	check.Equal(t, "exit code", browsing.Wait().Code, 0)
}

// respond is the model. What it does depends on the prompt.
func respond(ctx context.Context, call *scripted.Call) {
	prompt, results := call.Turn()
	write := func(text string) {
		for word := range strings.SplitAfterSeq(text, " ") {
			call.Write(word)
			time.Sleep(25 * time.Millisecond) // to give the timeline a shape
		}
	}
	switch refund := strings.HasPrefix(prompt, "Order"); {
	case refund && len(results) == 0:
		write("I'll look up the order and check our returns policy.")
		call.Use("find_order", `{"order":"A-1042"}`)
	case refund && len(results) == 1:
		write("")
		call.Use("subagent", `{"agent":"researcher","task":"Are damaged goods refunded in full?"}`)
	case refund && len(results) == 2:
		write("Damaged goods qualify for a full refund.")
		call.Use("refund", `{"order":"A-1042","amount_usd":84.5}`)
	case refund && strings.Contains(results[2], "too much"):
		call.Say("The refund was denied: too much.")
	case refund:
		write("I refunded $84.50 for order A-1042. It will reach the card in three to five days.")
		call.Finish("stop")
	case strings.HasPrefix(prompt, "Draft"):
		write("Dear customers,")
		<-ctx.Done()
	case strings.HasPrefix(prompt, "Translate"):
		call.Fail(http.StatusBadRequest, "bad", "the model refuses")
	case strings.HasPrefix(prompt, "<"):
		call.Say(prompt)
	default:
		write("Yes, within 30 days of delivery, and with the cost of shipping.")
		call.Finish("stop")
	}
}
