package gateway_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/gateway"
	"github.com/flowfleet/flowfleet/gateway/openai"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
	"github.com/flowfleet/flowfleet/orchestrator/coordinator"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fleet is a coordinator, a worker and a gateway in this process.
type fleet struct {
	*client.Client
	t      testing.TB
	ctx    context.Context
	url    string
	http   http.Client
	api    *gateway.API
	server *gateway.Server
	model  *fake.Runtime
	// stalled gets a value when the model has been asked to stall, which it does until it is cancelled.
	stalled chan struct{}
}

var tenants = []string{"acme", "default"}

func newFleet(t *testing.T, steps ...fake.Step) *fleet {
	t.Helper()
	t.Parallel()
	return startFleet(t, steps...)
}

func startFleet(t testing.TB, steps ...fake.Step) *fleet {
	t.Helper()
	f := &fleet{t: t, ctx: natstest.Context(t), model: fake.New(steps...), stalled: make(chan struct{}, 8)}
	url, log, model := natstest.Start(t), natstest.Log(t), runtimes.ModelRef{Provider: "p", Model: "m"}

	co, err := coordinator.New(coordinator.Config{URL: url, Embedded: true, Log: log, Registry: flow.Registry{
		Agents:       map[string]flow.AgentDef{"main": {Model: model, Tools: []string{"note"}}, "other": {Model: model}, "typed": {Model: model, OutputSchema: []byte(`{"type": "object"}`)}},
		Flows:        map[string]flow.Spec{"idle": {Agent: "main", Pool: "nobody"}},
		Tenants:      map[string]flow.Tenant{"default": {}, "acme": {}},
		DirectModels: []runtimes.ModelRef{model},
	}})
	check.OK(t, err)
	f.background(co.Run)
	f.await(co.Started())
	w, err := worker.New(worker.Config{URL: url, Log: log, Tools: tools.Builtins(), Providers: map[string]runtimes.Provider{"p": {Runtime: runtimes.Func(f.respond)}}})
	check.OK(t, err)
	f.background(w.Run)
	t.Cleanup(w.Abort)

	nc, err := client.Dial(url)
	check.OK(t, err)
	t.Cleanup(nc.Close)
	f.Client, err = client.New(nc, client.Options{})
	check.OK(t, err)
	f.api = gateway.NewAPI(nc, gateway.Access{Tenants: tenants})
	f.server, err = gateway.Start(f.ctx, "127.0.0.1:0", gateway.Config{Ready: co.Ready, Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), API: f.api})
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, f.server.Close()) })
	f.http.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	t.Cleanup(f.http.CloseIdleConnections)
	f.url = "http://" + f.server.Addr().String()
	return f
}

var stall = fake.Say("stall")

func (f *fleet) respond(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	result, err := f.model.Stream(ctx, req, emit)
	if err != nil || result.Message.Content.String() != "stall" {
		return result, err
	}
	f.stalled <- struct{}{}
	<-ctx.Done()
	return nil, runtimes.Cancelled()
}

func (f *fleet) background(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(f.ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := run(ctx); err != nil {
			f.t.Error(err)
		}
	}()
	f.t.Cleanup(func() {
		cancel()
		<-stopped
	})
}

func (f *fleet) await(c <-chan struct{}) {
	f.t.Helper()
	select {
	case <-c:
	case <-f.ctx.Done():
		f.t.Fatal("gave up waiting")
	}
}

// send takes a request as "METHOD /path", and headers as "Name: value".
func (f *fleet) send(ctx context.Context, request, body string, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(ctx, method, f.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	return f.http.Do(r)
}

type response struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

func (f *fleet) do(request, body string, headers ...string) response {
	f.t.Helper()
	r, err := f.send(f.ctx, request, body, headers...)
	check.OK(f.t, err)
	defer r.Body.Close()
	data, err := io.ReadAll(r.Body)
	check.OK(f.t, err)
	return response{f.t, r.StatusCode, r.Header, string(data)}
}

// want checks the status, and that the body has each part.
func (r response) want(status int, parts ...string) response {
	r.t.Helper()
	check.Equal(r.t, "the status of "+r.body, r.status, status)
	check.Contains(r.t, r.body, parts...)
	return r
}

// streamed returns the text of a chat completion's stream.
func (r response) streamed() (text string) {
	r.t.Helper()
	for lines := bufio.NewScanner(strings.NewReader(r.body)); lines.Scan(); {
		var chunk struct {
			Choices []struct {
				Delta openai.Delta `json:"delta"`
			} `json:"choices"`
		}
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && data != "[DONE]" {
			check.OK(r.t, json.Unmarshal([]byte(data), &chunk))
		}
		for _, choice := range chunk.Choices {
			text += choice.Delta.Content
		}
	}
	return text
}

const completions = "POST /v1/chat/completions"

// chat returns the body of a chat completion, with more fields if they are given.
func chat(model string, fields ...string) string {
	return `{` + strings.Join(append(fields, `"model": "`+model+`", "messages": [{"role": "user", "content": "Hi"}]`), ", ") + `}`
}

// leave sends a request, and goes away once the model stalls. It returns the latest run.
func (f *fleet) leave(body string, headers ...string) *client.FlowHandle {
	f.t.Helper()
	ctx, cancel := context.WithCancel(f.ctx)
	go func() {
		defer cancel()
		select {
		case <-f.stalled:
		case <-ctx.Done():
		}
	}()
	if r, err := f.send(ctx, completions, body, headers...); err == nil {
		_, _ = io.Copy(io.Discard, r.Body) // until it is cancelled
		r.Body.Close()
	}
	page, err := f.List(f.ctx, flow.ListQuery{Limit: 1})
	check.OK(f.t, err)
	return f.Handle(page.Runs[0].RunID)
}

func (f *fleet) wantCancelled(run *client.FlowHandle) {
	f.t.Helper()
	outcome, err := run.Wait(f.ctx)
	check.OK(f.t, err)
	check.Equal(f.t, "status", outcome.Status, flow.StatusCancelled)
}
