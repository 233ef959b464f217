package orchestrator

import (
	"context"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
	"github.com/flowfleet/flowfleet/orchestrator/coordinator"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fleet runs in this process, where the race detector can see it.
type fleet struct {
	*client.Client
	t               testing.TB
	coordinator     *coordinator.Coordinator
	ctx             context.Context
	url             string
	nc              *nats.Conn
	stopCoordinator func()
}

func registry() flow.Registry {
	return flow.Registry{
		Agents:  map[string]flow.AgentDef{"main": {Model: runtimes.ModelRef{Provider: "p", Model: "m"}, Tools: []string{"*"}}},
		Flows:   map[string]flow.Spec{"heavy": {Agent: "main", Pool: "gpu"}},
		Tenants: map[string]flow.Tenant{"default": {}, "acme": {}},
	}
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	t.Parallel()
	return startFleet(t)
}

func startFleet(t testing.TB) *fleet {
	t.Helper()
	f := &fleet{t: t, ctx: natstest.Context(t), url: natstest.Start(t)}
	f.startCoordinator(registry())
	var err error
	f.nc, err = client.Dial(f.url)
	check.OK(t, err)
	t.Cleanup(f.nc.Close)
	f.Client = f.client(client.Options{})
	return f
}

func (f *fleet) client(opts client.Options) *client.Client {
	c, err := client.New(f.nc, opts)
	check.OK(f.t, err)
	return c
}

func (f *fleet) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(f.ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := run(ctx); err != nil {
			f.t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-stopped
	}
	f.t.Cleanup(stop)
	return stop
}

func (f *fleet) startCoordinator(reg flow.Registry) {
	c, err := coordinator.New(coordinator.Config{Registry: reg, URL: f.url, Embedded: true, Log: natstest.Log(f.t)})
	check.OK(f.t, err)
	f.coordinator, f.stopCoordinator = c, f.background(c.Run)
	receive(f, c.Started())
}

func (f *fleet) addWorker(model runtimes.Runtime, cfg worker.Config) *worker.Worker {
	cfg.URL, cfg.Log, cfg.Tools = f.url, natstest.Log(f.t), append(cfg.Tools, tools.Builtins()...)
	if cfg.Providers == nil {
		cfg.Providers = map[string]runtimes.Provider{"p": {Runtime: model}}
	}
	w, err := worker.New(cfg)
	check.OK(f.t, err)
	f.background(w.Run)
	f.t.Cleanup(w.Abort)
	return w
}

func (f *fleet) submit(req flow.Request) *client.FlowHandle {
	f.t.Helper()
	handle, err := f.Submit(f.ctx, req)
	check.OK(f.t, err)
	return handle
}

func (f *fleet) run(req flow.Request) *flow.Outcome {
	f.t.Helper()
	outcome, err := f.Run(f.ctx, req)
	check.OK(f.t, err)
	return outcome
}

func (f *fleet) wait(handle *client.FlowHandle) *flow.Outcome {
	f.t.Helper()
	outcome, err := handle.Wait(f.ctx)
	check.OK(f.t, err)
	return outcome
}

func (f *fleet) subscribe(subject string) <-chan *nats.Msg {
	messages := make(chan *nats.Msg, 4096)
	_, err := f.nc.ChanSubscribe(subject, messages)
	check.OK(f.t, err)
	return messages
}

func receive[T any](f *fleet, c <-chan T) T {
	f.t.Helper()
	select {
	case v := <-c:
		return v
	case <-f.ctx.Done():
		f.t.Fatal("gave up waiting")
		panic("unreachable")
	}
}

func ask(text string) flow.Request { return flow.Request{Input: flow.Prompt(text)} }

// echo answers with every user's message that it was sent.
var echo = runtimes.Func(func(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	var said []string
	for _, message := range req.Messages {
		if message.Role == runtimes.RoleUser {
			said = append(said, message.Content.String())
		}
	}
	return fake.New(fake.Say(strings.Join(said, " "))).Stream(ctx, req, emit)
})

// A gated model says on arrived what it was asked, and answers as echo does once it gets a pass.
type gated struct {
	arrived chan string
	pass    chan struct{}
}

func newGated() gated { return gated{make(chan string, 100), make(chan struct{}, 100)} }

func (gated) Capabilities() runtimes.Capabilities { return runtimes.Capabilities{} }

func (g gated) Stream(ctx context.Context, req *runtimes.Request, emit func(runtimes.Delta)) (*runtimes.Result, error) {
	g.arrived <- req.Messages[len(req.Messages)-1].Content.String()
	select {
	case <-g.pass:
		return echo(ctx, req, emit)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
