package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/flowfleet/flowfleet/contract"
	"github.com/flowfleet/flowfleet/flow"
	"github.com/flowfleet/flowfleet/harness/tools"
	"github.com/flowfleet/flowfleet/internal/check"
	"github.com/flowfleet/flowfleet/orchestrator/worker"
	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

var newSnapshot = flag.String("new-snapshot", "", "add a snapshot of a store with this name to testdata; never replace one that was released")

// A snapshot is every message of a store, with what the API said of its finished run at the time.
type snapshot struct {
	Messages   []storedMessage          `json:"messages"`
	Outcome    *flow.Outcome            `json:"outcome"`
	Events     []flow.Event             `json:"events"`
	Ledger     []flow.LedgerEntry       `json:"ledger"`
	Transcript []flow.TranscriptMessage `json:"transcript"`
}

type storedMessage struct {
	Subject string      `json:"subject"`
	Header  nats.Header `json:"header,omitempty"`
	Data    []byte      `json:"data"`
}

// dump returns the store's messages. One that has been removed has no subject.
func (f *fleet) dump() (messages []storedMessage) {
	stream, err := f.jetStream().Stream(f.ctx, "FLEET")
	check.OK(f.t, err)
	for seq := range stream.CachedInfo().State.LastSeq {
		m, err := stream.GetMsg(f.ctx, seq+1)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			m, err = &jetstream.RawStreamMsg{}, nil
		}
		check.OK(f.t, err)
		maps.DeleteFunc(m.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
		messages = append(messages, storedMessage{m.Subject, m.Header, m.Data})
	}
	return messages
}

// restore fills an empty store with messages, each at the sequence that it had.
func (f *fleet) restore(messages []storedMessage, reg flow.Registry) {
	f.stopCoordinator() // which would act on the store while it is half there
	js := f.jetStream()
	stream, err := js.Stream(f.ctx, "FLEET")
	check.OK(f.t, err)
	for _, m := range messages {
		stored, err := js.PublishMsg(f.ctx, &nats.Msg{Subject: cmp.Or(m.Subject, "_fleet.blob.gap"), Header: m.Header, Data: m.Data})
		if check.OK(f.t, err); m.Subject == "" {
			check.OK(f.t, stream.DeleteMsg(f.ctx, stored.Sequence))
		}
	}
	f.startCoordinator(reg)
}

func readSnapshot[T any](t *testing.T, path string) (snapshot T) {
	data, err := os.ReadFile(path)
	check.OK(t, errors.Join(err, (*jsontext.Value)(&data).Compact()))
	check.OK(t, json.Unmarshal(data, &snapshot))
	return snapshot
}

func writeSnapshot[T any](t *testing.T, path string, snapshot T) {
	data, err := json.Marshal(snapshot, jsontext.Multiline(true))
	check.OK(t, errors.Join(err, os.WriteFile(path, data, 0o600)))
}

// What any release stored must open whole, and its unfinished runs must go on.
func TestStoresOfEveryReleaseOpen(t *testing.T) {
	if *newSnapshot != "" {
		t.Run("record", func(t *testing.T) { recordSnapshot(t, filepath.Join("testdata", *newSnapshot+".json")) })
		return
	}
	paths, err := filepath.Glob("testdata/*.json")
	check.Equal(t, "there are snapshots", err == nil && len(paths) > 0, true)
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			f := newFleet(t)
			want := readSnapshot[snapshot](t, path)
			f.restore(want.Messages, registry())
			got := f.describe("finished")
			got.Messages = want.Messages
			check.Equal(t, "the finished run", got, want)

			model := fake.New(fake.Say("Resumed"), fake.Say("Followed"))
			f.addWorker(model, worker.Config{})
			check.Equal(t, "the run that was handed over", f.wait(f.Handle("open")).ToolTimeline[0].Error, flow.OutcomeUnknown)
			check.Equal(t, "the cancelled run", f.wait(f.Handle("cancelled")).Status, flow.StatusCancelled)
			check.Equal(t, "the queued run", f.wait(f.Handle("queued")).FinalText, "Followed")
			check.Equal(t, "messages remembered", len(model.Requests()[1].Messages), 9)
		})
	}
}

func (f *fleet) jetStream() jetstream.JetStream {
	js, err := jetstream.New(f.nc)
	check.OK(f.t, err)
	return js
}

func (f *fleet) describe(runID string) snapshot {
	ledger, err := f.Audit(f.ctx, runID)
	check.OK(f.t, err)
	return snapshot{
		Outcome: f.wait(f.Handle(runID)), Ledger: ledger,
		Events:     collect(f.t, f.Handle(runID).Events(f.ctx)),
		Transcript: collect(f.t, f.Transcript(f.ctx, flow.TranscriptQuery{RunID: runID})),
	}
}

func recordSnapshot(t *testing.T, path string) {
	f, started := newFleet(t), make(chan struct{})
	hang := tools.Tool{Name: "hang", Run: func(ctx context.Context, _ tools.Call) (string, error) {
		close(started)
		<-ctx.Done()
		return "", ctx.Err()
	}}
	look := tools.Tool{Name: "look", Run: func(_ context.Context, call tools.Call) (string, error) {
		return "a chart", call.Images.Attach("image/png", []byte("chart"))
	}}
	answer := fake.Say("Seen")
	answer.Result.Usage, answer.Result.CostUSD = runtimes.Usage{Input: 5, Output: 4, CacheRead: 3, CacheCreation: 2, Reasoning: 1}, new(0.5)
	answer.Result.Message.Reasoning, answer.Result.Message.Opaque, answer.Result.Message.Origin = "Hmm", "signed", "p"
	model := fake.New(fake.Fail(&runtimes.Failure{Code: runtimes.RateLimited, Retryable: true}), fake.Call("look", `{"at":1}`), answer, fake.Call("hang", "{}"))
	w := f.addWorker(model, worker.Config{Tools: []tools.Tool{hang, look}})

	session := f.run(flow.Request{Input: flow.Prompt("Look"), RunID: "finished", Metadata: map[string]string{"k": "v"}, ModelContract: &contract.Policy{
		AllowedModels: []contract.Model{{Provider: "p", ID: "m"}}, AllowedProviders: []string{"p"}, AllowedAuthOrigins: []string{"p"}, MaxOutputTokens: 9,
	}}).Session
	f.submit(flow.Request{Input: flow.Prompt("Hang"), RunID: "open", Session: session})
	receive(f, started)
	check.OK(t, f.submit(flow.Request{Input: flow.Prompt("Never"), RunID: "cancelled", Session: session}).Cancel(f.ctx))
	f.submit(flow.Request{Input: flow.Prompt("Next"), RunID: "queued", Session: session})
	w.Abort()
	for status := flow.StatusRunning; status == flow.StatusRunning; {
		run, err := f.Get(f.ctx, "open")
		check.OK(t, err)
		status = run.Status
	}

	taken := f.describe("finished")
	taken.Messages = f.dump()
	writeSnapshot(t, path, taken)
}
