// Package gateway_test calls the HTTP gateway with SDKs that others wrote, on their default settings.
package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/scripted"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const token = "a-token-for-these-tests"

const config = `
providers:
  local: {api: openai-chat, base_url: %s/v1, models: {m: {vision: true}}}
agents:
  main: {model: "local:m", tools: [charge]}
tools:
  charge:
    command: [/usr/bin/tee, -a, %s]
    description: Charge a card.
    input_schema: {type: object}
gateway:
  models: ["local:m"]
auth:
  users:
    app: {role: tenant, password_file: %s}
    worker: {role: worker, password_file: %s}
`

type fleet struct {
	*rig.Fleet
	client    openai.Client
	tokenFile string
	t         *testing.T
	baseURL   string
	charges   string
	drafts    atomic.Int32
	// The first draft breaks off once a client calls see, or gets seenURL, to say that it has the text.
	seen    chan struct{}
	see     func()
	seenURL string
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{t: t, charges: rig.WriteFile(t, "charges", ""), seen: make(chan struct{})}
	f.see = sync.OnceFunc(func() { close(f.seen) })
	witness := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { f.see() }))
	t.Cleanup(witness.Close)
	f.seenURL = witness.URL
	provider := httptest.NewServer(scripted.Handler(f.respond))
	t.Cleanup(provider.Close)
	f.tokenFile = rig.WriteFile(t, "app", token)
	password := rig.WriteFile(t, "worker", "the-password-of-the-worker")
	yaml := fmt.Sprintf(config, provider.URL, f.charges, f.tokenFile, password)
	f.Fleet = rig.StartFleet(t, yaml, "--user", "worker", "--password-file", password)
	f.baseURL = f.Gateway() + "/v1"
	f.client = openai.NewClient(option.WithBaseURL(f.baseURL), option.WithAPIKey(token))
	return f
}

// respond is the model. What it does depends on the prompt.
func (f *fleet) respond(ctx context.Context, call *scripted.Call) {
	prompt, results := call.Turn()
	switch {
	case prompt == "weather" && len(results) == 0:
		call.Use("weather", `{"city":"Oslo"}`)
	case prompt == "weather":
		call.Say("It is " + results[0] + ".")
	case prompt == "json":
		call.Say(`{"city":"Oslo"}`)
	case prompt == "break off" && f.drafts.Add(1) == 1:
		call.Write("Draft 1")
		select {
		case <-f.seen:
		case <-ctx.Done():
		}
	case strings.HasPrefix(prompt, "charge") && len(results) == 0:
		call.Use("charge", `{"card":"visa"}`)
	case prompt == "charge and fail":
		call.Fail(http.StatusBadRequest, "bad", "the model refuses")
	case prompt == "charge and hang":
		<-ctx.Done()
	default:
		call.Write("Hello, ")
		call.Say("world.")
	}
}

func (f *fleet) wantCharges(want int) {
	f.t.Helper()
	log, err := os.ReadFile(f.charges)
	check.OK(f.t, err)
	check.Equal(f.t, "charges", strings.Count(string(log), "visa"), want)
}

func (f *fleet) run(program string, args ...string) {
	f.t.Helper()
	env := []string{"OPENAI_BASE_URL=" + f.baseURL, "OPENAI_API_KEY=" + token, "SEEN_URL=" + f.seenURL}
	check.Equal(f.t, "exit code", rig.Command{Path: rig.Tool(f.t, program), Args: args, Env: env}.Run(f.t).Code, 0)
}

func TestOpenAIPython(t *testing.T) {
	f := startFleet(t)
	f.run("openai-python/bin/python", rig.Path(t, "interop/gateway/testdata/client.py"))
	f.wantCharges(3) // one for each request that asks for a charge, however often the SDK sent it
}

func TestAISDK(t *testing.T) {
	f := startFleet(t)
	f.run("gateway/node", rig.Path(t, "interop/gateway/testdata/client.mjs"), rig.Tool(t, "gateway/package.json"))
	f.wantCharges(2) // one for each of its two providers
}
