package clients_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/micro"

	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/interop/internal/rig"
)

func natsCLI(t *testing.T, fleet *rig.Fleet, args ...string) rig.Command {
	t.Helper()
	return rig.Command{Path: rig.Tool(t, "nats/nats"), Args: args, Env: []string{"NATS_URL=" + fleet.URL}}
}

func request(t *testing.T, fleet *rig.Fleet, verb, body string, flags ...string) rig.Result {
	t.Helper()
	args := append([]string{"request", "--timeout", rig.Patience.String(), "fleet.api.default." + verb, body}, flags...)
	result := natsCLI(t, fleet, args...).Run(t)
	wantCode(t, result, 0)
	return result
}

func TestCLIRun(t *testing.T) {
	result := request(t, startFleet(t, greet), "run", `{"input": "Hello"}`, "--raw")
	wantAnswer(t, rig.Decode[flow.Outcome](t, result.Stdout))
}

func TestCLISubmitAndSubscribe(t *testing.T) {
	const eventsSubject, outcomeSubject = "fleet.events.default.r1", "fleet.outcomes.default.r1"
	fleet := startFleet(t, greet)
	events, outcomes := subscribe(t, fleet, eventsSubject), subscribe(t, fleet, outcomeSubject)

	receipt := rig.Decode[flow.Receipt](t, request(t, fleet, "submit", `{"run_id": "r1", "input": "Hello"}`, "--raw").Stdout)
	if receipt.Events != eventsSubject || receipt.Outcome != outcomeSubject || receipt.Duplicate {
		t.Errorf("the receipt is %+v", receipt)
	}

	outcomes.Await("print the outcome", func() bool { return len(printed[flow.Outcome](t, outcomes)) > 0 })
	wantAnswer(t, printed[flow.Outcome](t, outcomes)[0])
	events.Await("print the last event", func() bool { return len(rig.Only(printed[flow.Event](t, events), flow.EventComplete)) > 0 })
	if got := rig.Streamed(t, printed[flow.Event](t, events)); got != answer {
		t.Errorf("streamed %q, want %q", got, answer)
	}
}

func TestCLIShowsARefusalsHeaders(t *testing.T) {
	fleet := startFleet(t, greet)
	for _, test := range []struct {
		name, body string
		code       flow.Code
		cause      string
	}{
		{"unknown agent", `{"input": "Hello", "agent_id": "nobody"}`, flow.CodeUnknownAgent, "nobody"},
		{"unknown field", `{"input": "Hello", "model_contact": {}}`, flow.CodeInvalidRequest, "model_contact"},
		{"not JSON", `Hello`, flow.CodeInvalidRequest, "JSON"},
	} {
		t.Run(test.name, func(t *testing.T) {
			result := request(t, fleet, "run", test.body)
			refusal := rig.Decode[flow.Refusal](t, result.Stdout).Error
			if refusal == nil || refusal.Code != test.code || !strings.Contains(refusal.Message, test.cause) {
				t.Fatalf("the refusal is %v, want %s naming %q", refusal, test.code, test.cause)
			}
			wantText(t, result.Stderr, "Nats-Service-Error-Code: "+string(refusal.Code)+"\n", "Nats-Service-Error: "+refusal.Message+"\n")
		})
	}
}

func TestCLIDiscoversTheService(t *testing.T) {
	fleet := startFleet(t, greet)
	services := rig.Decode[[]micro.Info](t, natsCLI(t, fleet, "micro", "ls", "flowfleet", "--json").Run(t).Stdout)
	if len(services) != 1 {
		t.Fatalf("found %d services, want 1", len(services))
	}
	for _, verb := range []string{"submit", "run", "get", "cancel", "events", "outcomes", "list", "transcript", "workers"} {
		if !slices.ContainsFunc(services[0].Endpoints, func(e micro.EndpointInfo) bool { return e.Subject == "fleet.api.*."+verb }) {
			t.Errorf("no endpoint for %s", verb)
		}
	}
}

func TestCLITour(t *testing.T) {
	result := rig.Command{
		Path: rig.Path(t, "examples/nats-cli/tour.sh"),
		Env:  []string{"NATS_URL=" + startFleet(t, greet).URL, "PATH=" + rig.Tool(t, "nats") + ":/usr/bin:/bin"},
	}.Run(t)
	wantCode(t, result, 0)
	wantText(t, result.Stdout, "flowfleet", `"code":"unknown_agent"`, `"final_text":"`+answer+`"`, `"duplicate":false`, `"type":"complete"`)
}

// subscribe returns once the CLI is listening. The CLI says so before it is true, so it is also
// given a second subject, which is probed until it prints something.
func subscribe(t *testing.T, fleet *rig.Fleet, subject string) *rig.Process {
	t.Helper()
	nc, probe := fleet.Connect(), "probe."+subject
	subscriber := natsCLI(t, fleet, "subscribe", "--raw", subject, probe).Start(t)
	subscriber.Await("subscribe", func() bool {
		return nc.Publish(probe, []byte("probe")) == nil && subscriber.Stdout() != ""
	})
	return subscriber
}

// printed decodes the JSON messages that a subscriber has printed in full.
func printed[T any](t *testing.T, subscriber *rig.Process) []T {
	t.Helper()
	var messages []T
	for line := range strings.Lines(subscriber.Stdout()) {
		if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") {
			messages = append(messages, rig.Decode[T](t, line))
		}
	}
	return messages
}
