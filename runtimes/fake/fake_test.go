package fake_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/flowfleet/flowfleet/runtimes"
	"github.com/flowfleet/flowfleet/runtimes/fake"
)

func TestStepsAreTakenInOrder(t *testing.T) {
	limited := &runtimes.Failure{Code: runtimes.RateLimited}
	rt := fake.New(fake.Call("note", `{}`), fake.Fail(limited))
	req := &runtimes.Request{Model: "m1", Messages: []runtimes.Message{{Role: runtimes.RoleUser}}}

	got, err := runtimes.Invoke(t.Context(), rt, req)
	want := &runtimes.Result{
		Message: runtimes.Message{Role: runtimes.RoleAssistant, ToolCalls: []runtimes.ToolCall{{ID: "call_1_1", Name: "note", Args: `{}`}}},
		Stop:    runtimes.StopToolCalls, Model: "m1", ModelSource: runtimes.ModelConfigured,
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	req.Messages[0].Role = runtimes.RoleSystem
	if _, err := runtimes.Invoke(t.Context(), rt, req); !errors.Is(err, limited) {
		t.Errorf("got %v, want the scripted failure", err)
	}
	if _, err := runtimes.Invoke(t.Context(), rt, req); err == nil || runtimes.AsFailure(err).Code != runtimes.RuntimeFailure {
		t.Errorf("past the script: got %v", err)
	}
	if seen := rt.Requests(); len(seen) != 3 || seen[0].Messages[0].Role != runtimes.RoleUser {
		t.Errorf("recorded %+v", seen)
	}
}

func TestTextIsStreamedBeforeAFailure(t *testing.T) {
	step := fake.Say("two words")
	step.Result.Message.Reasoning, step.Err = "hmm", errors.New("cut")
	var got []runtimes.Delta
	_, err := fake.New(step).Stream(t.Context(), &runtimes.Request{}, func(d runtimes.Delta) { got = append(got, d) })
	want := []runtimes.Delta{{Text: "hmm", Kind: runtimes.DeltaReasoning}, {Text: "two "}, {Text: "words"}}
	if diff := cmp.Diff(want, got); !errors.Is(err, step.Err) || diff != "" {
		t.Error(err, diff)
	}
}

func TestCancel(t *testing.T) {
	rt := fake.New(fake.Say("a b"), fake.Say("c"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 2 { // during a call, then before one
		_, err := rt.Stream(ctx, &runtimes.Request{}, func(runtimes.Delta) { cancel() })
		if err == nil || runtimes.AsFailure(err).Code != runtimes.Aborted {
			t.Errorf("got %v", err)
		}
	}
	if got, err := runtimes.Invoke(t.Context(), rt, &runtimes.Request{}); err != nil || got.Message.Content.String() != "c" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEachStepIsTakenOnce(t *testing.T) {
	rt := fake.New()
	var answers sync.Map
	var wg sync.WaitGroup
	for i := range 32 {
		wg.Go(func() {
			rt.Add(fake.Say(strconv.Itoa(i)))
			got, err := runtimes.Invoke(t.Context(), rt, &runtimes.Request{})
			if err != nil {
				t.Error(err)
			} else if _, repeated := answers.LoadOrStore(got.Message.Content.String(), true); repeated {
				t.Errorf("%s was given twice", got.Message.Content)
			}
		})
	}
	wg.Wait()
}
