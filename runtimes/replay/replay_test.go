package replay_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
	"github.com/flowfleet/flowfleet/runtimes/replay"
)

func ask(text string) *runtimes.Request {
	return &runtimes.Request{
		Model:    "m1",
		Messages: []runtimes.Message{{Role: runtimes.RoleUser, Content: runtimes.Text(text)}},
		Tools:    []runtimes.Tool{{Name: "f", InputSchema: jsontext.Value(`{"type":"object","title":"F"}`)}},
		Sampling: runtimes.Sampling{Seed: new(int64(1 << 60))},
	}
}

func open(t *testing.T, recording string) (*replay.Runtime, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "calls.jsonl")
	if err := os.WriteFile(path, []byte(recording), 0o600); err != nil {
		t.Fatal(err)
	}
	return replay.Open(path)
}

func record(t *testing.T, req *runtimes.Request) string {
	t.Helper()
	var recording strings.Builder
	if _, err := runtimes.Invoke(t.Context(), replay.NewRecorder(fake.New(fake.Say("yes")), &recording), req); err != nil {
		t.Fatal(err)
	}
	return recording.String()
}

type answer struct {
	Result   *runtimes.Result
	Err      error
	Streamed string
}

func call(t *testing.T, rt runtimes.Runtime, text string) (a answer) {
	t.Helper()
	a.Result, a.Err = rt.Stream(t.Context(), ask(text), func(d runtimes.Delta) { a.Streamed += d.Text })
	return a
}

func TestReplayRepeatsWhatWasRecorded(t *testing.T) {
	thoughtful := fake.Say("third try")
	thoughtful.Result.Message.Reasoning, thoughtful.Result.Usage = "hmm", runtimes.Usage{Input: 3, Output: 2}
	var recording strings.Builder
	recorder := replay.NewRecorder(fake.New(
		fake.Fail(&runtimes.Failure{Code: runtimes.RateLimited, Message: "wait", Retryable: true, RetryAfter: 2 * time.Second}),
		fake.Calls(runtimes.ToolCall{Name: "f", Args: `{"x`, Opaque: `{"sig":1}`}),
		fake.Say("other"),
		thoughtful,
	), &recording)
	live := []answer{call(t, recorder, "a"), call(t, recorder, "a"), call(t, recorder, "b\xff"), call(t, recorder, "a")}

	rt, err := open(t, "\uFEFF"+strings.ReplaceAll(recording.String(), "\n", "\r\n \r\n"))
	if err != nil {
		t.Fatal(err)
	}
	got := []answer{call(t, rt, "b\xff"), call(t, rt, "a"), call(t, rt, "a"), call(t, rt, "a"), call(t, rt, "a")}
	if diff := cmp.Diff([]answer{live[2], live[0], live[1], live[3], live[3]}, got); diff != "" {
		t.Error(diff)
	}
	got[4].Result.Message.Content[0].Text = "edited"
	if diff := cmp.Diff(live[3], call(t, rt, "a")); diff != "" {
		t.Errorf("a caller changed the recording: %s", diff)
	}
}

func TestMatching(t *testing.T) {
	rt, err := open(t, record(t, ask("a")))
	if err != nil {
		t.Fatal(err)
	}
	reordered, reseeded := ask("a"), ask("a")
	reordered.Tools[0].InputSchema = jsontext.Value(`{ "title": "F", "type": "object" }`)
	*reseeded.Sampling.Seed++
	if _, err := runtimes.Invoke(t.Context(), rt, reordered); err != nil {
		t.Errorf("the order of keys mattered: %v", err)
	}
	for _, req := range []*runtimes.Request{ask("b"), reseeded} {
		_, err := runtimes.Invoke(t.Context(), rt, req)
		if err == nil || runtimes.AsFailure(err).Code != runtimes.InvalidRequest || !strings.Contains(err.Error(), "calls.jsonl has no answer") {
			t.Errorf("got %v, want a miss", err)
		}
	}
}

func TestOpenNamesTheBadLine(t *testing.T) {
	good := record(t, ask("a"))
	for line, want := range map[string]string{
		good[:len(good)/2]:           "not a recorded call",
		`{"version":2}`:              "the version is 2",
		`{"version":1}`:              "the digest is missing",
		`{"version":1,"digest":"d"}`: "a line must have either a result or a failure",
	} {
		if _, err := open(t, good+"\n"+line); err == nil || !strings.Contains(err.Error(), "calls.jsonl:3: "+want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCallsStoppedByTheCallerAreNotRecorded(t *testing.T) {
	var recording strings.Builder
	recorder := replay.NewRecorder(runtimes.Func(func(ctx context.Context, req *runtimes.Request, _ func(runtimes.Delta)) (*runtimes.Result, error) {
		if req.BeforeSend != nil {
			return nil, req.BeforeSend(runtimes.Payload{})
		}
		return nil, ctx.Err()
	}), &recording)

	vetoed, veto := ask("a"), errors.New("veto")
	vetoed.BeforeSend = func(runtimes.Payload) error { return veto }
	_, vetoErr := runtimes.Invoke(t.Context(), recorder, vetoed)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, cancelErr := runtimes.Invoke(ctx, recorder, ask("a"))
	if !errors.Is(vetoErr, veto) || !errors.Is(cancelErr, context.Canceled) || recording.Len() > 0 {
		t.Errorf("got %v and %v, and recorded %q", vetoErr, cancelErr, recording.String())
	}
}

func TestACallThatCannotBeRecordedFails(t *testing.T) {
	r, w := io.Pipe()
	r.CloseWithError(errors.New("disk full"))
	if got := call(t, replay.NewRecorder(fake.New(fake.Say("yes")), w), "a"); got.Err == nil || !strings.Contains(got.Err.Error(), "disk full") {
		t.Errorf("got %+v", got)
	}
}
