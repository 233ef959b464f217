package batch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/flowfleet/flowfleet/bus"
	"github.com/flowfleet/flowfleet/bus/client"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/internal/natstest"
)

// A stub stands in for the coordinator, to give the answers that a real one gives only under strain.
type stub struct {
	mu       sync.Mutex
	accepted []string
	// refusals has the codes with which to refuse an id before accepting it.
	refusals map[string][]flow.Code
	// statuses has the runs that have not simply completed.
	statuses map[string]flow.RunStatus
}

func (s *stub) answer(verb, runID string) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if verb == string(flow.VerbGet) {
		if status, ok := s.statuses[runID]; ok {
			return status
		}
		return flow.Outcome{RunID: runID, Status: flow.StatusCompleted}
	}
	if codes := s.refusals[runID]; len(codes) > 0 {
		s.refusals[runID] = codes[1:]
		return flow.Refusal{Error: flow.Errorf(codes[0], "no\x1b[2J")}
	}
	s.accepted = append(s.accepted, runID)
	return flow.Receipt{RunID: runID}
}

func (s *stub) serve(t *testing.T) *client.Client {
	nc, err := client.Dial(natstest.Start(t))
	check.OK(t, err)
	t.Cleanup(nc.Close)
	_, err = nc.Subscribe(bus.APISubject(flow.DefaultTenant, "*"), func(msg *nats.Msg) {
		var ref flow.RunRef
		_ = json.Unmarshal(msg.Data, &ref)
		answer, reply := s.answer(msg.Subject[strings.LastIndex(msg.Subject, ".")+1:], ref.RunID), nats.NewMsg(msg.Reply)
		if refusal, ok := answer.(flow.Refusal); ok {
			reply.Header.Set(micro.ErrorCodeHeader, string(refusal.Error.Code))
		}
		reply.Data, _ = json.Marshal(answer)
		_ = msg.RespondMsg(reply)
	})
	check.OK(t, err)
	fleet, err := client.New(nc, client.Options{})
	check.OK(t, err)
	return fleet
}

func sessionOf(ids ...string) io.Reader {
	var file bytes.Buffer
	for _, id := range ids {
		fmt.Fprintf(&file, `{"input":"a","session":"s","run_id":%q}`+"\n", id)
	}
	return &file
}

type writerFunc func(text string) error

func (w writerFunc) Write(p []byte) (int, error) { return len(p), w(string(p)) }

func TestRefusalsAreWaitedOutInTheSessionsOrder(t *testing.T) {
	t.Parallel()
	s := &stub{refusals: map[string][]flow.Code{"a": {flow.CodeQueueFull, flow.CodeUnavailable}, "b": {flow.CodeUnknownAgent}}}
	var stdout, stderr strings.Builder
	report := NewReport(Display{Outcomes: &stdout, Progress: &stderr, Refusals: true})
	file := io.MultiReader(sessionOf("a", "b", "c", "a", "d"), strings.NewReader(`{"input":"other","run_id":"c"}`))
	check.OK(t, Run(natstest.Context(t), s.serve(t), file, Options{Concurrency: 8}, report))

	check.Equal(t, "all completed", report.Close(), false)
	check.Equal(t, "accepted", s.acceptedSoFar(), []string{"a", "c", "d"})
	check.Contains(t, stdout.String(), `{"line":2,"error":{"code":"unknown_agent"`, `{"line":5,"run_id":"d"`)
	check.Contains(t, stderr.String(), "line 2: unknown_agent: no\ufffd[2J", "line 4: skipped", "different request, on line 3",
		"6 done", "3 completed", "1 refused: unknown_agent")
	check.Equal(t, "escapes without a terminal", strings.Contains(stderr.String(), "\x1b"), false)
}

func (s *stub) acceptedSoFar() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accepted
}

func TestAWaitingRunShowsAndKeepsItsPlace(t *testing.T) {
	t.Parallel()
	s := &stub{statuses: map[string]flow.RunStatus{"b": {RunID: "b", Status: flow.StatusWaiting, WaitingFor: flow.WaitApproval}}}
	ctx, interrupt := context.WithCancel(natstest.Context(t))
	defer interrupt()
	var screen strings.Builder
	report := NewReport(Display{Outcomes: io.Discard, Total: 4, Width: func() int { return 80 }, Progress: writerFunc(func(text string) error {
		if screen.WriteString(text); strings.Contains(text, "1 waiting") {
			interrupt()
		}
		return nil
	})})
	err := Run(ctx, s.serve(t), sessionOf("a", "b", "c", "d"), Options{Concurrency: 1}, report)
	report.Close()

	check.Equal(t, "interrupted", errors.Is(err, context.Canceled), true)
	check.Equal(t, "accepted", s.acceptedSoFar(), []string{"a", "b"})
	check.Contains(t, screen.String(), "line 2: run b is waiting for approval\n", "█████░░░░░░░░░░░░░░░ 1/4 done, 1 waiting for approval")
}

func TestFaultsOfTheWholeBatchStopIt(t *testing.T) {
	t.Parallel()
	s := &stub{refusals: map[string][]flow.Code{"x": {flow.CodeUnknownTenant}, "z": {flow.CodeForbidden}}}
	fleet, full := s.serve(t), writerFunc(func(string) error { return errors.New("the disk is full") })
	for want, file := range map[string]io.Reader{
		"unknown_tenant": sessionOf("x", "y"), "forbidden": sessionOf("z", "y"),
		"the disk is full": sessionOf("a", "b"), "no requests": strings.NewReader("\n"),
	} {
		report := NewReport(Display{Outcomes: full, Progress: io.Discard})
		check.Contains(t, fmt.Sprint(Run(natstest.Context(t), fleet, file, Options{Concurrency: 1}, report)), want)
		report.Close()
	}
	check.Equal(t, "accepted", s.acceptedSoFar(), []string{"a"})
}
